"""Ragged sequences as padded batches."""

from collections.abc import Iterator, Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor


def zero_past(values: Float[Tensor, "batch steps *dims"], lengths: Int[Tensor, " batch"]) -> Tensor:
    """Zeros in the padding, even where it held NaN."""
    inside = torch.arange(values.shape[1], device=values.device) < lengths.to(values.device)[:, None]
    return values.where(inside.view(*inside.shape, *[1] * (values.ndim - 2)), 0)


def similar_lengths(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in batches that pad to at most `budget` steps in all, unless one item alone is longer."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        size = max(budget // max(lengths[order[start]], 1), 1)
        yield order[start : start + size]
        start += size
