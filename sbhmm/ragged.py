"""Sequences of different lengths: end to end, or in padded batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor


@dataclass(frozen=True)
class Ragged:
    """Sequences end to end, so that one long one costs the others nothing."""

    values: Float[Tensor, "steps *dims"]
    lengths: Int[Tensor, " sequences"]

    @classmethod
    def from_padded(
        cls, values: Float[Tensor, "sequences longest *dims"], lengths: Int[Tensor, " sequences"]
    ) -> "Ragged":
        return cls(values[torch.arange(values.shape[1], device=lengths.device) < lengths[:, None]], lengths)

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        return cls(torch.cat([part.values for part in parts]), torch.cat([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    def select(self, indices: Sequence[int] | Tensor) -> "Ragged":
        indices = torch.as_tensor(indices, dtype=torch.int64)
        lengths = self.lengths[indices]
        shifts = self.lengths.cumsum(0)[indices] - lengths.cumsum(0)
        steps = shifts.repeat_interleave(lengths)
        return Ragged(self.values.index_select(0, steps + torch.arange(len(steps))), lengths)

    def split(self) -> tuple[Tensor, ...]:
        return self.values.split(self.lengths.tolist())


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
