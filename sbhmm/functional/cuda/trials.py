"""Trial scoring, from features to Viterbi scores, in one kernel that writes nothing else.

A trial is an utterance and a speaker. The emissions along a path are carried forward with it, so there is no trellis.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
import triton.language as tl
from torch import Tensor

from sbhmm import placement
from sbhmm.functional.cuda.arcs import find_arcs
from sbhmm.functional.cuda.emissions import FRAMES, at_frame, emit
from sbhmm.functional.cuda.packing import Gaussians, pack_gaussians
from sbhmm.functional.cuda.recursion import advance, finish
from sbhmm.functional.cuda.runtime import kernel, launch_tiles
from sbhmm.functional.cuda.tiles import INF, Pointer, at_states, band_mean, places, state_sum
from sbhmm.functional.gaussians import Mixtures
from sbhmm.placement import sent

# Packing takes about five times the means' own memory. The rest is a margin.
_PACKING_ROOM = 16


@kernel
def _score_trials(
    features: Pointer,
    starts: Pointer,
    weighting: Pointer,
    weighting_stride: int,
    merges: Pointer,
    terms: Pointer,
    constants: Pointer,
    gaussian_rows: int,
    gains: Pointer,
    stream_starts: Pointer,
    sources: Pointer,
    weights: Pointer,
    degree: Pointer,
    initial: Pointer,
    final: Pointer,
    best_paths: Pointer,
    path_emissions: Pointer,
    speakers: int,
    mixtures: int,
    dims: int,
    streams: int,
    trials: int,
    bands: int,
    states: int,
    ITEMS: tl.constexpr,
    BANDS: tl.constexpr,
    STATES: tl.constexpr,
    TERMS: tl.constexpr,
    EXPONENTS: tl.constexpr,
) -> None:
    trial, band, state, real = places(trials, bands, states, ITEMS, BANDS, STATES)
    utterance, speaker = trial // speakers, trial % speakers
    start = tl.load(starts + utterance)
    length = (tl.load(starts + utterance + 1) - start).to(tl.int32)
    plane, column = tl.cast(speakers, tl.int64) * states, speaker * states + state
    own_terms = terms + utterance % gaussian_rows * mixtures * dims * TERMS * plane + column
    own_constants = constants + utterance % gaussian_rows * mixtures * streams * plane + column
    own_weights, slots = weights + (speaker * bands + band) * states * states + state, tl.load(degree)
    own_initial = tl.load(initial + (speaker * bands + band) * states + state)

    scores = tl.full(trial.shape, -INF, own_initial.dtype)
    taken_out = tl.full(trial.shape, 0, tl.float64)
    along_paths = taken_out
    longest = tl.max(length)
    for first in range(0, longest, FRAMES):
        # An utterance that has ended reads frame 0, and `advance` ignores it.
        row, further = tl.where(first < length, start + first, 0), tl.maximum(length - 1 - first, 0)
        aligning, measured = emit(
            features + row * dims, further, weighting + row * weighting_stride, weighting_stride,
            own_terms, own_constants, gains + column, stream_starts,
            plane, mixtures, dims, streams, band, bands, TERMS, EXPONENTS,
        )  # fmt: skip
        for frame in range(first, tl.minimum(first + FRAMES, longest)):
            scores, taken_out, _, origin = advance(
                scores, taken_out, at_frame(aligning, frame - first), frame, length, own_initial, merges + start,
                sources + state, own_weights, slots, bands, states, True,
            )  # fmt: skip
            if EXPONENTS > 1:
                longer = at_states(along_paths, origin) + at_frame(measured, frame - first).to(tl.float64)
                along_paths = tl.where(frame < length, longer, along_paths)

    own_final = tl.load(final + (speaker * bands + band) * states + state)
    best, shares = finish(scores, taken_out, own_final, bands, states, True)
    once = real & (band == 0) & (state == 0)
    tl.store(best_paths + trial, best, once)
    if EXPONENTS > 1:
        along_best = band_mean(state_sum(tl.where(shares > 0, along_paths, 0.0), states), bands)
        tl.store(path_emissions + trial, tl.where(best > -INF, along_best, best), once)


class PackedModels:
    """Gaussians that move for each utterance are packed as they come, for as many at a time as free memory allows."""

    @torch.no_grad()
    def __init__(self, mixtures: Mixtures, state_exponents: Tensor, topology: Sequence[Tensor]) -> None:
        self.mixtures, self.device = mixtures, mixtures.means.device
        self.shared = pack_gaussians(mixtures) if mixtures.means.ndim == 4 else None
        self.arcs = find_arcs(topology[0])
        self.gains, self.initial, self.final = (
            each.clone(memory_format=torch.contiguous_format) for each in (state_exponents.movedim(2, 0), *topology[1:])
        )
        starts = torch.tensor([0, *accumulate(mixtures.stream_sizes)], dtype=torch.int32, device="cpu")
        self.stream_starts = sent(starts, self.device)

    def move(self, mixtures: Mixtures) -> None:
        self.mixtures, self.shared = mixtures, None

    @torch.no_grad()
    def score(
        self,
        features: Tensor,
        lengths: np.ndarray,
        exponents: list[Tensor],
        floors: Tensor,
        offsets: Tensor,
        merges: Tensor | None,
    ) -> Tensor:
        """As `(1, utterances, speakers)`. A second set of `exponents` adds the emissions along the best paths."""
        (speakers, bands, states), count = self.initial.shape, len(lengths)
        features = sent(features, self.device).contiguous()
        starts = sent(torch.from_numpy(np.append(0, lengths.cumsum())), self.device)
        weighting = sent(
            torch.stack(torch.broadcast_tensors(floors, offsets, *exponents), -1), self.device
        ).contiguous()
        merges = features.new_ones(len(features), dtype=torch.bool) if merges is None else sent(merges, self.device)
        results = features.new_empty(len(exponents), count, speakers, dtype=torch.float64)

        def score_batch(batch: slice, gaussians: Gaussians) -> None:
            rows, mixtures, dims, terms = gaussians.terms.shape[:4]
            launch_tiles(
                _score_trials,
                (results[0, batch].numel(), bands, states),
                *(features, starts[batch.start :], weighting, weighting.stride(0) * (len(weighting) > 1)),
                *(merges.contiguous().view(torch.uint8), *gaussians, rows, self.gains, self.stream_starts),
                *(*self.arcs, self.initial, self.final, results[0, batch], results[-1, batch]),
                *(speakers, mixtures, dims, len(self.gains)),
                TERMS=terms,
                EXPONENTS=len(exponents),
            )

        if self.shared:
            score_batch(slice(0, count), self.shared)
        elif results.numel():
            means, variances = self.mixtures[:2]
            size = max(
                placement.free_bytes(self.device) // (_PACKING_ROOM * means[0].numel() * means.element_size()), 1
            )
            for batch in (slice(first, first + size) for first in range(0, count, size)):
                moved = self.mixtures._replace(means=means[batch], variances=variances[batch])
                score_batch(batch, pack_gaussians(moved))
        return results
