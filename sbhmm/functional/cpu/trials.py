"""Trial scoring, from features to Viterbi scores: one speaker to a lane, and one utterance at a time to a thread.

No array of frames by speakers by states is ever made. One block of speakers' emissions stays in the cache from
the Gaussians to the end of the recursion.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import inf
from torch import Tensor

from sbhmm.functional.cpu.emissions import FRAMES, SPAN, emit, in_groups
from sbhmm.functional.cpu.lanes import as_integers, borrowed, filled, keep_alive, vectors
from sbhmm.functional.cpu.packing import (
    Gaussians,
    Layout,
    Moves,
    add_couplings,
    blank_gaussians,
    fill_gaussians,
    layout_for,
    pack_moves,
    to_lanes,
)
from sbhmm.functional.cpu.recursion import Chain, backtrack, best_ending, forward
from sbhmm.functional.cpu.runtime import as_array, inlined, kernel, run_workers, worker_count
from sbhmm.functional.cpu.tiles import by_state, untiled
from sbhmm.functional.gaussians import Mixtures

# Threads take their utterances in this many helpings each, so that one that starts late holds nobody up.
_HELPINGS = 8


class _Utterances(NamedTuple):
    starts: np.ndarray  # utterances + 1
    features: np.ndarray  # frames, dims
    exponents: np.ndarray  # frames or 1, streams
    path_exponents: np.ndarray  # frames or 1, streams, or no rows if they are the `exponents`
    floors: np.ndarray  # frames or 1, streams
    offsets: np.ndarray  # frames or 1, streams
    merges: np.ndarray  # frames or 1


@inlined
def _along_paths(emissions: np.ndarray, origins: np.ndarray, endings: np.ndarray, lane: int, path: np.ndarray) -> float:
    total = 0.0
    for band in range(len(emissions)):
        backtrack(origins[band], lane, best_ending(endings[band], lane), path)
        for frame in range(len(path)):
            total += emissions[band, frame, path[frame], lane]
    return total / len(emissions)


@kernel
def _score_utterances(
    utterances: _Utterances,
    gaussians: Gaussians,
    coupled: bool | None,
    state_exponents: np.ndarray,
    moves: Moves,
    first: int,
    last: int,
    layout: Layout,
    measuring: bool | None,
    results: np.ndarray,
) -> None:
    """`results` is (1, utterances, blocks, lanes) for scores, or if `measuring` (2, ...) for path emissions too."""
    (blocks, bands, tiles, _), (_, _, streams, mixtures, width) = moves.initial.shape, gaussians.constants.shape
    groups, dtype = 1, utterances.features.dtype
    for utterance in range(first, last):
        groups = max(groups, -(-(utterances.starts[utterance + 1] - utterances.starts[utterance]) // FRAMES))
    features = np.empty((groups, len(gaussians.centre), FRAMES), dtype)
    weighting = np.empty((4, groups, streams, FRAMES), dtype)
    densities = np.empty((mixtures + 1, SPAN, len(layout.group)), dtype)
    # Spare states are never written.
    cells = np.zeros((1 if measuring is None else 2, bands, groups * FRAMES, tiles, len(layout.tile)), dtype)
    rows, ends = np.empty((bands, 2, tiles, len(layout.tile)), dtype), np.empty((bands, tiles, len(layout.tile)), dtype)
    merges, path = np.empty((groups * FRAMES, width), dtype), np.empty(groups * FRAMES, np.uint64)

    x, terms, merging = (
        vectors(features, layout.frames),
        vectors(weighting, layout.frames),
        vectors(merges, layout.lanes),
    )
    emissions, trellis, endings = vectors(cells, layout.tile)[0], vectors(rows, layout.tile), vectors(ends, layout.tile)
    affine, constants = vectors(gaussians.affine, layout.lanes), vectors(gaussians.constants, layout.lanes)
    gains, scratch = vectors(state_exponents, layout.lanes), vectors(densities, layout.group)
    weights, initial, final = (
        vectors(moves.weights, layout.tile),
        vectors(moves.initial, layout.tile),
        vectors(moves.final, layout.tile),
    )
    given = (
        borrowed(utterances.floors),
        borrowed(utterances.offsets),
        borrowed(utterances.exponents),
        borrowed(utterances.path_exponents),
    )
    for utterance in range(first, last):
        start = utterances.starts[utterance]
        frames = utterances.starts[utterance + 1] - start
        lengths, used = filled(merging[0], frames), -(-frames // FRAMES)
        in_groups(utterances.features, start, frames, features)
        for group in range(used):
            for dim in range(x.shape[1]):
                x[group, dim] -= gaussians.centre[dim]
        for term in range(4):
            if len(given[term]) > 1 or (len(given[term]) and utterance == first):
                in_groups(
                    given[term], start, frames if len(given[term]) > 1 else groups * FRAMES, borrowed(weighting)[term]
                )
        for frame in range(frames if bands > 1 else 0):
            merging[frame] = filled(lengths, utterances.merges[min(start + frame, len(utterances.merges) - 1)])

        for block in range(blocks):
            chain = Chain(borrowed(moves.starts), borrowed(moves.sources), weights[block], initial[block], final[block])
            own = affine[block], constants[block], gains[block], borrowed(gaussians.stream_starts)
            for turn in range(1 + (len(utterances.path_exponents) > 0)):
                emit(x[:used], *own, coupled, terms[0], terms[1], terms[2 + turn], scratch, untiled(emissions, lengths))
                if turn:
                    continue
                if measuring is None:
                    best = forward(emissions, chain, merging, lengths, frames, None, trellis, None, endings)
                else:
                    origins = vectors(cells, layout.tile)[1]
                    best = forward(emissions, chain, merging, lengths, frames, None, trellis, origins, endings)
                vectors(results, layout.lanes)[0, utterance, block] = best
            if measuring is not None:
                found = by_state(borrowed(cells), layout.lanes)[0], by_state(as_integers(cells), layout.lanes)[1]
                for lane in range(width):
                    total = results[0, utterance, block, lane]
                    if total > -inf:
                        total = _along_paths(*found, by_state(ends, layout.lanes), lane, borrowed(path)[:frames])
                    results[1, utterance, block, lane] = total
    keep_alive((features, weighting, densities, cells, rows, ends, merges, path))


class PackedModels:
    """Means and variances have a leading axis of utterances if they move for each, and are packed as it comes."""

    def __init__(self, mixtures: Mixtures, state_exponents: Tensor, topology: Sequence[Tensor]) -> None:
        means, variances, log_weights, stream_sizes, couplings = mixtures
        self.dtype, self.stream_sizes, self.moves = means.dtype, stream_sizes, pack_moves(*topology)
        self.log_weights, self.state_exponents = (
            to_lanes(as_array(each), self.dtype) for each in (log_weights, state_exponents)
        )
        self.layout = layout_for(self.log_weights.shape[-1])
        self.means, self.variances = as_array(means), as_array(variances)
        self.shared = None
        if means.ndim == 4:
            terms = 2 if couplings is None else 2 + couplings.shape[-1]
            self.shared = blank_gaussians(self.log_weights, stream_sizes, terms, self.dtype)
            fill_gaussians(self.means, self.variances, self.log_weights, self.layout, *self.shared)
            if couplings is not None:
                add_couplings(self.shared, couplings, means)

    def move(self, mixtures: Mixtures) -> None:
        self.means, self.variances, self.shared = as_array(mixtures.means), as_array(mixtures.variances), None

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
        count, (blocks, *_, width) = len(lengths), self.log_weights.shape
        aligning, measured = as_array(exponents[0]), as_array(exponents[-1])
        utterances = _Utterances(
            np.append(0, lengths.cumsum()),
            as_array(features),
            aligning,
            measured[: 0 if len(exponents) == 1 or np.array_equal(aligning, measured) else None],
            as_array(floors),
            as_array(offsets),
            np.ones(1, bool) if merges is None else as_array(merges),
        )
        results, measuring = np.empty((len(exponents), count, blocks, width)), len(exponents) > 1 or None
        workers = worker_count(count, 2 * len(features) * blocks * math.prod(self.means.shape[-3:]))
        size = max(count // (workers * _HELPINGS if workers > 1 else 1), 1) if self.shared else 1
        helpings = iter(range(0, count, size))

        def work(_: int) -> None:
            gaussians = self.shared or blank_gaussians(self.log_weights, self.stream_sizes, 2, self.dtype)
            models = gaussians, gaussians.affine.shape[-2] > 2 or None, self.state_exponents, self.moves
            for first in helpings:
                if not self.shared:
                    fill_gaussians(self.means[first], self.variances[first], self.log_weights, self.layout, *gaussians)
                _score_utterances(utterances, *models, first, min(first + size, count), self.layout, measuring, results)

        run_workers(work, workers)
        return torch.from_numpy(results.reshape(len(results), count, blocks * width)[..., : self.means.shape[-4]])
