"""Checks that bring callers' tensors to the shapes and dtypes that kernels, which check nothing, rely on."""

import numpy as np
import torch
from torch import Tensor


def require_tensor(name: str, values: object) -> None:
    if not isinstance(values, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(values).__name__}")


def as_real(name: str, values: Tensor, axes: tuple[str, ...]) -> Tensor:
    """`values` in float32 or float64. Half precision can't hold a running score, so it is promoted."""
    require_tensor(name, values)
    if values.ndim != len(axes):
        raise ValueError(f"{name} must have shape ({', '.join(axes)}), not {tuple(values.shape)}")
    if not values.is_floating_point():
        raise TypeError(f"{name} must be floating point, not {values.dtype}")
    return values if values.element_size() >= 4 else values.float()


def as_rows(name: str, values: Tensor, shape: tuple[int, ...], exact: int = 1) -> Tensor:
    """`values` broadcast to `shape`, but with one row left as one row. The last `exact` axes don't broadcast."""
    if values.shape == shape:
        return values
    given = (1,) * (len(shape) - values.ndim) + tuple(values.shape)
    fits = exact <= values.ndim <= len(shape) and all(
        size == wanted or (size == 1 and axis < len(shape) - exact)
        for axis, (size, wanted) in enumerate(zip(given, shape, strict=True))
    )
    if not fits:
        smallest = shape[len(shape) - exact :]
        raise ValueError(f"{name} must have a shape from {smallest} to {shape}, not {tuple(values.shape)}")
    return values.expand(given[0], *shape[1:])


def as_lengths(lengths: Tensor, batch: int) -> Tensor:
    lengths = torch.as_tensor(lengths)
    # An empty list becomes a tensor of floats.
    if lengths.numel() and (lengths.is_floating_point() or lengths.dtype == torch.bool):
        raise TypeError(f"lengths must be integers, not {lengths.dtype}")
    if lengths.shape != (batch,):
        raise ValueError(f"lengths must have shape ({batch},), not {tuple(lengths.shape)}")
    return lengths.long()


def checked_lengths(lengths: Tensor, frames: int) -> np.ndarray:
    """`lengths` on the host. If they are on a GPU, that means waiting for it."""
    counts = lengths.contiguous().numpy(force=True)
    if len(counts) and not 0 <= counts.min() <= counts.max() <= frames:
        raise ValueError(f"lengths must lie between 0 and the number of frames, {frames}")
    return counts


def checked_partition(lengths: Tensor, frames: int) -> np.ndarray:
    """The same for utterances that lie end to end."""
    counts = lengths.contiguous().numpy(force=True)
    if counts.min(initial=0) < 0 or counts.sum() != frames:
        raise ValueError(f"lengths must not be negative, and must add up to the number of frames, {frames}")
    return counts


def as_merges(merge: Tensor, batch: int, frames: int) -> Tensor:
    require_tensor("merge", merge)
    if merge.dtype != torch.bool:
        raise TypeError(f"merge must be a boolean mask over frames, not {merge.dtype}")
    return as_rows("merge", merge, (batch, frames))
