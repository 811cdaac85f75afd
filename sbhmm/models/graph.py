"""Units strung together: which of a bank's states a path may visit, and in what order."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import logsigmoid

from sbhmm.functional import Topology
from sbhmm.placement import sent


class Graph(NamedTuple):
    """Each node is one state of a unit, and loops on itself. `moves[i, j]` is the log share of i's exits that go to j.

    A unit's states run left to right with no skips. Leading axes, if there are any, stack graphs.
    """

    units: Int[Tensor, "*batch nodes"]
    positions: Int[Tensor, "*batch nodes"]
    moves: Float[Tensor, "*batch nodes nodes"]
    starts: Bool[Tensor, "*batch nodes"]
    ends: Bool[Tensor, "*batch nodes"]
    fewest_frames: Int[Tensor, "*batch"]

    @classmethod
    def chain(cls, units: Iterable[int], state_counts: Sequence[int]) -> Graph:
        """The units one after another: a word, or a string of words."""
        return cls.choices([[tuple(units)]], state_counts)

    @classmethod
    def choices(cls, slots: Iterable[Iterable[Sequence[int]]], state_counts: Sequence[int]) -> Graph:
        """One string of units from each slot in turn, such as a word's pronunciations. An empty one skips the slot."""
        states: list[tuple[int, int]] = []
        arcs: list[tuple[int, int]] = []
        # The nodes that lead on to the next slot, and the fewest frames that reach each. -1 stands before the start.
        reached = {-1: 0}
        for slot in slots:
            onward: dict[int, int] = {}
            for string in slot:
                last = reached
                for state in ((unit, position) for unit in string for position in range(state_counts[unit])):
                    arcs += [(source, len(states)) for source in last]
                    last = {len(states): min(last.values()) + 1}
                    states.append(state)
                onward |= last
            reached = onward
        if not states:
            raise ValueError("a graph needs at least one unit")
        allowed = np.zeros((len(states) + 1, len(states) + 1), bool)
        allowed[tuple(np.array(arcs + [(source, -1) for source in reached]).T)] = True
        moves, starts, ends = map(torch.tensor, (allowed[:-1, :-1], allowed[-1, :-1], allowed[:-1, -1]))
        units, positions = torch.tensor(states).T
        fewest = min(frames for frames in reached.values() if frames)
        return cls(units, positions, _log_shares(moves), starts, ends, torch.tensor(fewest))

    @classmethod
    def loop(cls, units: Iterable[int], state_counts: Sequence[int]) -> Graph:
        """Any string of the units, each as likely to come next."""
        once = cls.choices([[(unit,) for unit in units]], state_counts)
        return once._replace(moves=_log_shares(once.moves.isfinite() | once.ends[:, None] & once.starts))

    @classmethod
    def stack(cls, graphs: Sequence[Graph]) -> Graph:
        """Smaller graphs are padded with nodes that no path reaches."""
        count, size = len(graphs), max(len(graph.units) for graph in graphs)
        units = torch.stack([graph.units[0] for graph in graphs])[:, None].repeat(1, size)
        flags = torch.zeros(2, count, size, dtype=torch.bool)
        moves, fewest = (
            torch.full((count, size, size), -torch.inf),
            torch.stack([each.fewest_frames for each in graphs]),
        )
        stack = cls(units, torch.zeros_like(units), moves, flags[0], flags[1], fewest)
        for index, graph in enumerate(graphs):
            for whole, part in zip(stack[:-1], graph[:-1], strict=True):
                part = _log_shares(part.to_dense()) if part.is_sparse else part
                whole[index][tuple(slice(size) for size in part.shape)] = part
        return stack

    def folded(self) -> Graph:
        """With only its arcs in place of `moves`, for a corpus that has a text for each take. `stack` unfolds it."""
        return self._replace(moves=self.moves.isfinite().to_sparse())

    def to(self, device: torch.device) -> Graph:
        return Graph(*(sent(part, device) for part in self))

    def topology(self, stay_logits: Float[Tensor, "models nodes bands"], must_finish: bool = True) -> Topology:
        """Each model's transitions. A path that must finish pays for leaving its last state; others end anywhere."""
        stay, leave = logsigmoid(stay_logits.mT), logsigmoid(-stay_logits.mT)
        graph = self.to(leave.device)
        moves = leave[..., None] + graph.moves.unsqueeze(-3).to(leave)
        # In a loop, a unit of one state can also leave and come straight back.
        transitions = moves.diagonal_scatter(stay.logaddexp(moves.diagonal(0, -2, -1)), 0, -2, -1)
        initial = graph.starts.view(-1, 1, leave.shape[-1]).log().to(leave)
        final = leave + graph.ends.unsqueeze(-2).log().to(leave) if must_finish else torch.zeros_like(leave)
        return Topology(transitions, initial, final)


def _log_shares(allowed: Bool[Tensor, "nodes nodes"]) -> Float[Tensor, "nodes nodes"]:
    return (allowed / allowed.sum(1, keepdim=True).clamp(min=1)).log()
