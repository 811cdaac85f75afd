"""Units strung together: which of a bank's states a path may visit, and in what order."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import logsigmoid

from sbhmm.functional import Topology


class Graph(NamedTuple):
    """Each node is one state of a unit, and loops on itself. `moves[i, j]` is the log share of i's exits that go to j.

    Leading axes, if there are any, stack graphs of one size.
    """

    units: Int[Tensor, "*batch nodes"]
    positions: Int[Tensor, "*batch nodes"]
    moves: Float[Tensor, "*batch nodes nodes"]
    starts: Bool[Tensor, "*batch nodes"]
    ends: Bool[Tensor, "*batch nodes"]

    @classmethod
    def chain(cls, units: Sequence[int], state_counts: Sequence[int]) -> "Graph":
        """The units one after another, each left to right with no skips: a word, or a string of words."""
        states = torch.tensor([(unit, position) for unit in units for position in range(state_counts[unit])])
        nodes = torch.arange(len(states))
        moves = (nodes[:, None] + 1 == nodes).log()
        return cls(states[:, 0], states[:, 1], moves, nodes == 0, nodes == len(nodes) - 1)

    @classmethod
    def stack(cls, graphs: Sequence["Graph"]) -> "Graph":
        return cls(*map(torch.stack, zip(*graphs, strict=True)))

    def topology(self, stay_logits: Float[Tensor, "models nodes bands"], must_finish: bool = True) -> Topology:
        """Each model's transitions. A path that must finish pays for leaving its last state; others end anywhere."""
        stay, leave = logsigmoid(stay_logits.mT), logsigmoid(-stay_logits.mT)
        loops = torch.eye(stay.shape[-1], dtype=torch.bool, device=stay.device)
        transitions = torch.where(loops, stay[..., None], leave[..., None] + self.moves.unsqueeze(-3).to(leave))
        initial = self.starts.unsqueeze(-2).log().to(leave)
        final = leave + self.ends.unsqueeze(-2).log().to(leave) if must_finish else torch.zeros_like(leave)
        return Topology(transitions, initial, final)
