"""The recursion on a batch of sequences whose emissions are given: a few launches, however many frames there are."""

from typing import Any

import torch
import triton
from torch import Tensor

from sbhmm.functional.arguments import checked_lengths
from sbhmm.functional.cuda import sweeps
from sbhmm.functional.cuda.arcs import find_arcs
from sbhmm.functional.cuda.runtime import WARP, launch, launch_tiles
from sbhmm.placement import sent

# Values that a program of `count_arcs` takes at a time.
_COUNTING_TILE = 1024
# Items that share transitions are counted in groups, as many as have this many counts in all.
_PARTIAL_COUNTS = 2**22


class _Lattice:
    """The forward sweep over a batch, and what can be read back from it."""

    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        initial: Tensor,
        final: Tensor | None,
        lengths: Tensor | None,
        merges: Tensor | None,
        maximise: bool,
    ) -> None:
        emissions = emissions if emissions.ndim == 4 else emissions[:, None]
        batch, bands, self.frames, states = emissions.shape
        transitions, initial = transitions.reshape(-1, bands, states, states), initial.reshape(-1, bands, states)
        self.final = emissions.new_zeros(1, bands, states) if final is None else final.reshape(-1, bands, states)
        lengths = emissions.new_full((batch,), self.frames, dtype=torch.int32) if lengths is None else lengths
        merges = emissions.new_ones(1, self.frames, dtype=torch.bool) if merges is None else merges
        self.shape, self.transitions, self.maximise = (batch, bands, states), transitions, maximise
        self.arcs, self.merges = find_arcs(transitions), sent(merges, emissions.device).contiguous().view(torch.uint8)
        self.arrivals = emissions.new_empty(emissions.shape, dtype=torch.int32 if maximise else None)
        self.trellis = emissions.new_empty(0 if maximise else emissions.shape)
        self.endings, self.scores = emissions.new_empty(self.shape), emissions.new_empty(batch)
        # The backward operator doesn't wait to check lengths again, but must stay in bounds whatever it is given.
        lengths = sent(lengths, emissions.device).clamp(0, self.frames).int().contiguous()
        launch_tiles(
            sweeps.forward,
            self.shape,
            *(emissions.contiguous(), lengths, *self.arcs, len(transitions)),
            *(initial.contiguous(), len(initial), self.final.contiguous(), len(self.final), self.merges, len(merges)),
            *(self.trellis, self.arrivals, self.endings, self.scores, self.frames),
            MAXIMISE=maximise,
        )
        # A sequence that never ends sends no flow back: its path is all -1, and its gradients are 0.
        self.lengths = lengths * (self.scores > -torch.inf)

    def paths(self) -> Tensor:
        batch, bands, states = self.shape
        paths = self.arrivals.new_full((batch, bands, self.frames), -1, dtype=torch.int64)
        launch(
            sweeps.backtrack,
            triton.cdiv(batch * bands, WARP),
            *(self.arrivals, self.lengths, self.endings.argmax(2), paths, self.frames, states, bands, batch * bands),
            PATHS=WARP,
            num_warps=1,
        )
        return paths

    def occupancies(self) -> Tensor:
        occupancies = self.scores.new_zeros(self.arrivals.shape)
        launch_tiles(
            sweeps.flow_back,
            self.shape,
            *(self.trellis, self.arrivals, self.endings, self.lengths),
            *(*find_arcs(self.transitions.mT), len(self.transitions), self.merges, len(self.merges)),
            *(occupancies, self.frames),
            MAXIMISE=self.maximise,
        )
        return occupancies

    def arc_counts(self, occupancies: Tensor, scales: Tensor) -> Tensor:
        """Σ over items of scale × the flow along each arc, in the shape of the transitions."""
        (batch, bands, states), rows = self.shape, len(self.transitions)
        groups = batch if rows == batch else min(batch, triton.cdiv(_PARTIAL_COUNTS, bands * states * states))
        counts = self.scores.new_zeros(groups, bands, states, states)
        width = triton.next_power_of_2(states)
        launch(
            sweeps.count_arcs,
            groups * bands * states,
            *(self.trellis, self.arrivals, occupancies, self.lengths, scales.contiguous()),
            *(*self.arcs, rows, counts, groups, self.frames, *self.shape),
            FRAMES=triton.cdiv(_COUNTING_TILE, width),
            STATES=width,
            MAXIMISE=self.maximise,
        )
        return counts.sum_to_size(self.transitions.shape)


def recursion(emissions: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    *_, lengths, _, maximise = others
    if lengths is not None:
        checked_lengths(lengths, emissions.shape[-2])
    lattice = _Lattice(emissions, *others)
    return lattice.scores, lattice.paths() if maximise else lattice.occupancies()


def recursion_backward(gradients: Tensor, *others: Any) -> tuple[Tensor, ...]:
    lattice = _Lattice(*others)
    occupancies = lattice.occupancies()
    endings = (lattice.endings * gradients[:, None, None]).sum_to_size(lattice.final.shape)
    return lattice.scores, occupancies, lattice.arc_counts(occupancies, gradients), endings
