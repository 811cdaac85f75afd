"""Sequences of different lengths: end to end, or in padded batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from jaxtyping import Bool, Float, Int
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
    def from_sequences(cls, sequences: Sequence[Tensor]) -> "Ragged":
        return cls(torch.cat(list(sequences)), torch.tensor([len(each) for each in sequences]))

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        return cls(torch.cat([part.values for part in parts]), torch.cat([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Int[Tensor, " sequences"]:
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def owners(self) -> Int[Tensor, " steps"]:
        """The sequence that each step is in."""
        return torch.repeat_interleave(self.lengths)

    @cached_property
    def times(self) -> Int[Tensor, " steps"]:
        """Each step's place in its sequence."""
        return torch.arange(len(self.values)) - self.starts[self.owners]

    @property
    def last_steps(self) -> Bool[Tensor, " steps"]:
        return self.times + 1 == self.lengths[self.owners]

    def reduce(self, how: Literal["sum", "mean", "amin", "amax"], values: Tensor | None = None) -> Tensor:
        """One result for each sequence, of its own values or of others with a row for each step. 0 if it is empty."""
        values = self.values if values is None else values
        owners = self.owners.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        return values.new_zeros(len(self), *values.shape[1:]).scatter_reduce(0, owners, values, how, include_self=False)

    def neighbours(self, offset: int) -> Tensor:
        """The values `offset` steps on, repeating each sequence's first and last."""
        times = (self.times + offset).clamp(min=0).minimum(self.lengths[self.owners] - 1)
        return self.values.index_select(0, self.starts[self.owners] + times)

    def select(self, indices: Sequence[int] | Tensor) -> "Ragged":
        indices = torch.as_tensor(indices, dtype=torch.int64)
        lengths = self.lengths[indices]
        steps = (self.starts[indices] - lengths.cumsum(0) + lengths).repeat_interleave(lengths)
        return Ragged(self.values.index_select(0, steps + torch.arange(len(steps))), lengths)

    def keep(self, steps: Bool[Tensor, " steps"] | None) -> "Ragged":
        """Only the steps marked, or all."""
        return self if steps is None else Ragged(self.values[steps], self.reduce("sum", steps.long()))

    def stretched(self, least: int) -> "Ragged":
        """With steps repeated evenly in any sequence shorter than `least`, unless it is empty."""
        lengths = self.lengths.clamp(min=least) * (self.lengths > 0)
        longer = Ragged(torch.repeat_interleave(lengths), lengths)
        steps = self.starts[longer.values] + longer.times * self.lengths[longer.values] // lengths[longer.values]
        return Ragged(self.values.index_select(0, steps), lengths)

    def pad(self, values: Tensor | None = None) -> Tensor:
        """As a batch with zeros past each length: its own values, or others with a row for each step."""
        values = self.values if values is None else values
        longest = int(self.lengths.max()) if len(self) else 0
        return values.new_zeros(len(self), longest, *values.shape[1:]).index_put((self.owners, self.times), values)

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
