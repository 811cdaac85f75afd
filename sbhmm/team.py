"""The processes that share a job."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor, distributed

from sbhmm.errors import InputError, require_none
from sbhmm.threads import side_by_side


@dataclass(frozen=True)
class Team:
    """This process's device, and its place in torch's default process group. By default it is alone, on the CPU.

    Every member must make the same calls in the same order. Each then has the whole result.
    """

    device: torch.device = torch.device("cpu")
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """This member's part. Each item is in exactly one."""
        return items[self.rank :: self.size]

    def total(self, values: Tensor) -> Tensor:
        """Add up the members' `values`, in place."""
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def pooled[Item](self, own: Iterable[Item]) -> Iterator[Item]:
        """Every member's items, taking turns. Bad input that any of them meets is raised by all, so none waits."""
        if self.size == 1:
            yield from own
            return
        items, problems = iter(own), list[str]()
        while True:
            turn: tuple[list[Item], list[str]]
            try:
                turn = list(islice(items, 1)), []
            except InputError as error:
                items, turn = iter(()), ([], error.problems)
            turns = [turn] * self.size
            distributed.all_gather_object(turns, turn)
            problems += [problem for _, met in turns for problem in met]
            if not any(found for found, _ in turns):
                break
            yield from (item for found, _ in turns for item in found)
        require_none(list(dict.fromkeys(problems)))

    def map[Item, Result](self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Each item's result, in order. One member works out each."""
        return self.pooled(side_by_side(work, self.share(items), self.device))
