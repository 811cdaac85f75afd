"""Sequences of different lengths: end to end, or in padded batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.placement import sent


@dataclass(frozen=True)
class Ragged:
    """Sequences end to end, so that one long one costs the others nothing.

    `lengths` and `starts` are on the host. Whatever has a row for each step is on the device of the `values`.
    """

    values: Float[Tensor, "steps *dims"]
    lengths: Int[Tensor, " sequences"]

    @classmethod
    def from_padded(
        cls, values: Float[Tensor, "sequences longest *dims"], lengths: Int[Tensor, " sequences"]
    ) -> "Ragged":
        firsts = torch.arange(len(lengths)) * values.shape[1]
        return cls(values.flatten(0, 1).index_select(0, _runs(firsts, lengths.cpu(), values.device)), lengths.cpu())

    @classmethod
    def from_sequences(cls, sequences: Sequence[Tensor]) -> "Ragged":
        return cls(torch.cat(list(sequences)), torch.tensor([len(each) for each in sequences]))

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        if len(parts) == 1:
            return parts[0]
        return cls(torch.cat([part.values for part in parts]), torch.cat([part.lengths for part in parts]))

    def __len__(self) -> int:
        return self.lengths.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def to(self, device: torch.device) -> "Ragged":
        return self if self.values.device == device else Ragged(sent(self.values, device), self.lengths)

    def holding(self, values: Tensor) -> "Ragged":
        """Other values for the same steps. What is known of the steps is not worked out again."""
        twin = Ragged(values, self.lengths)
        vars(twin).update(vars(self), values=values)
        return twin

    @cached_property
    def starts(self) -> Int[Tensor, " sequences"]:
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def counts(self) -> Int[Tensor, " sequences"]:
        """The lengths, beside the values."""
        return sent(self.lengths, self.values.device)

    @cached_property
    def owners(self) -> Int[Tensor, " steps"]:
        """The sequence that each step is in."""
        return torch.repeat_interleave(self.counts, output_size=len(self.values))

    @cached_property
    def times(self) -> Int[Tensor, " steps"]:
        """Each step's place in its sequence."""
        device = self.values.device
        return torch.arange(len(self.values), device=device) - self.spread(sent(self.starts, device))

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max()) if len(self) else 0

    @property
    def last_steps(self) -> Bool[Tensor, " steps"]:
        return self.times + 1 == self.spread(self.counts)

    def spread(self, each: Tensor) -> Tensor:
        """Each sequence's row, for each of its steps."""
        return each.index_select(0, self.owners)

    def reduce(self, how: Literal["sum", "mean", "amin", "amax"], values: Tensor | None = None) -> Tensor:
        """One result for each sequence, of its own values or of others with a row for each step. 0 if it is empty."""
        values = self.values if values is None else values
        if len(self) == 1 and len(values):
            return getattr(values, how)(0, keepdim=True)
        owners = self.owners.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        return values.new_zeros(len(self), *values.shape[1:]).scatter_reduce(0, owners, values, how, include_self=False)

    def neighbours(self, offsets: int | Int[Tensor, "*offsets 1"]) -> Tensor:
        """The values so many steps on, repeating each sequence's first and last."""
        moves = (self.times + offsets).clamp(min=0).minimum(self.spread(self.counts - 1)) - self.times
        steps = torch.arange(len(self.values), device=moves.device) + moves
        return self.values.index_select(0, steps.flatten()).unflatten(0, steps.shape)

    def take(self, steps: "Ragged") -> "Ragged":
        """Sequences of the steps that `steps` numbers."""
        return steps.holding(self.values.index_select(0, steps.values))

    def select(self, indices: Sequence[int] | Tensor) -> "Ragged":
        return self.take(self.steps_of(indices))

    def steps_of(self, indices: Sequence[int] | Tensor) -> "Ragged":
        indices = torch.as_tensor(indices, dtype=torch.int64)
        lengths = self.lengths[indices]
        return Ragged(_runs(self.starts[indices], lengths, self.values.device), lengths)

    def steps_where(self, marked: Bool[Tensor, " steps"]) -> "Ragged":
        """The host must learn the new lengths, so this waits for the device."""
        steps = marked.cpu().nonzero()[:, 0]
        ends = torch.searchsorted(steps, self.lengths.cumsum(0))
        return Ragged(sent(steps, self.values.device), ends.diff(prepend=ends.new_zeros(1)))

    def stretched_steps(self, least: int) -> "Ragged":
        """With steps repeated evenly in any sequence shorter than `least`, unless it is empty."""
        lengths = self.lengths.clamp(min=least) * (self.lengths > 0)
        longer = Ragged(torch.repeat_interleave(lengths), lengths)
        steps = self.starts[longer.values] + longer.times * self.lengths[longer.values] // lengths[longer.values]
        return Ragged(sent(steps, self.values.device), lengths)

    def pad(self, values: Tensor | None = None, fill: float = 0) -> Tensor:
        """As a batch with `fill` past each length: its own values, or others with a row for each step."""
        values = self.values if values is None else values
        shape = len(self), self.longest, *values.shape[1:]
        if self._even:
            return values.reshape(shape)
        return values.new_full(shape, fill).flatten(0, 1).index_copy_(0, self._padded_steps, values).view(shape)

    def unpad(self, padded: Float[Tensor, "sequences longest *dims"]) -> Tensor:
        steps = padded.flatten(0, 1)
        return steps if self._even else steps.index_select(0, self._padded_steps)

    @property
    def _even(self) -> bool:
        return len(self.values) == len(self) * self.longest

    @cached_property
    def _padded_steps(self) -> Int[Tensor, " steps"]:
        return self.owners * self.longest + self.times

    def split(self) -> tuple[Tensor, ...]:
        return self.values.split(self.lengths.tolist())


def _runs(firsts: Int[Tensor, " runs"], lengths: Int[Tensor, " runs"], device: torch.device) -> Int[Tensor, " steps"]:
    """Runs of consecutive numbers, end to end."""
    total, shifts = int(lengths.sum()), sent(firsts - lengths.cumsum(0) + lengths, device)
    return shifts.repeat_interleave(sent(lengths, device), output_size=total) + torch.arange(total, device=device)


def zero_past(values: Float[Tensor, "batch steps *dims"], lengths: Int[Tensor, " batch"]) -> Tensor:
    """Zeros in the padding, even where it held NaN. `lengths` are on the host."""
    if (lengths == values.shape[1]).all():
        return values
    if values.ndim == 2:
        return values.where(
            torch.arange(values.shape[1], device=values.device) < sent(lengths, values.device)[:, None], 0
        )
    # torch is slow to repeat a mask along a row.
    padding = (torch.arange(values.shape[1]) >= lengths[:, None]).flatten().nonzero()[:, 0]
    return values.flatten(0, 1).index_fill(0, sent(padding, values.device), 0).view(values.shape)


def similar_lengths(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in batches that pad to at most `budget` steps in all, unless one item alone is longer."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        size = max(budget // max(lengths[order[start]], 1), 1)
        yield order[start : start + size]
        start += size
