"""Trial scoring, from features to Viterbi scores: one speaker to a lane, and one utterance at a time to a thread.

No array of frames by speakers by states is ever made. One block of speakers' emissions stays in the cache from
the Gaussians to the end of the recursion.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import inf
from torch import Tensor

from sbhmm.functional.cpu.emissions import FRAMES, SPAN, emit, in_groups, open_out
from sbhmm.functional.cpu.lanes import borrowed, filled, keep_alive, vectors
from sbhmm.functional.cpu.packing import (
    Gaussians,
    Layout,
    Moves,
    add_couplings,
    blank_gaussians,
    fill_gaussians,
    lane_rows,
    layout_for,
    pack_moves,
    to_lanes,
)
from sbhmm.functional.cpu.paths import backtrack
from sbhmm.functional.cpu.recursion import Chain, forward
from sbhmm.functional.cpu.runtime import as_array, inlined, kernel
from sbhmm.functional.cpu.tiles import by_state, lane_starts, untiled
from sbhmm.functional.cpu.workers import is_own, on_threads, worker_count
from sbhmm.functional.gaussians import Mixtures


class _Utterances(NamedTuple):
    lengths: np.ndarray  # utterances
    features: np.ndarray  # frames, dims
    exponents: np.ndarray  # frames or 1, streams
    path_exponents: np.ndarray  # frames or 1, streams, or no rows if they are the `exponents`
    floors: np.ndarray  # frames or 1, streams
    offsets: np.ndarray  # frames or 1, streams
    merges: np.ndarray  # frames or 1


class _Moving(NamedTuple):
    """Gaussians that a worker packs for each utterance. Where all share theirs, there are no utterances."""

    means: np.ndarray  # utterances, speakers, states, mixtures, dims
    variances: np.ndarray
    log_weights: np.ndarray  # as packed
    rows: np.ndarray  # blocks, states, lanes


@inlined
def _along_paths(
    cells: np.ndarray, ends: np.ndarray, frames: int, layout: Layout, paths: np.ndarray, into: np.ndarray
) -> None:
    """Each lane's emissions summed along its best paths, as a mean over bands. `cells` has them, then the origins."""
    (_, bands, _, _, _), (width, longest), lanes = cells.shape, paths.shape, layout.lanes
    emissions, endings = by_state(cells, lanes)[0], by_state(ends, lanes)
    lengths, starts = lane_starts(lanes, frames, 0, 0), lane_starts(lanes, 0, longest, width)
    for lane in range(width):
        into[lane] = 0
    for band in range(bands):
        backtrack(cells[1], band, None, endings[band], lengths, layout.tile, paths, starts)
        for lane in range(width):
            total = 0.0
            for frame in range(frames):
                total += emissions[band, frame, np.uint64(paths[lane, frame]), lane]
            into[lane] += total / bands


@inlined
def _score_share(
    worker: int,
    workers: int,
    utterances: _Utterances,
    shared: Gaussians,
    coupled: bool | None,
    moving: _Moving,
    state_exponents: np.ndarray,
    moves: Moves,
    layout: Layout,
    measuring: bool | None,
    results: np.ndarray,
) -> None:
    gaussians, count = shared, len(utterances.lengths)
    if len(moving.means):
        own_terms, own_constants = np.empty_like(shared.affine), np.empty_like(shared.constants)
        gaussians = Gaussians(own_terms, own_constants, np.empty_like(shared.centre), shared.stream_starts)
    (blocks, bands, tiles, _), (_, states, streams, mixtures, width) = moves.initial.shape, gaussians.constants.shape
    groups, dtype = 1, utterances.features.dtype
    for utterance, frames in enumerate(utterances.lengths):
        groups = max(groups, -(-frames // FRAMES) if is_own(utterance, count, worker, workers) else 0)
    features = np.empty((groups, len(gaussians.centre), FRAMES), dtype)
    weighting = np.empty((4, groups, streams, FRAMES), dtype)
    densities = np.empty((mixtures + 1, SPAN, len(layout.group)), dtype)
    # Spare states are never written.
    cells = np.zeros((1 if measuring is None else 2, bands, groups * FRAMES, tiles, len(layout.tile)), dtype)
    rows, ends = np.empty((bands, 2, tiles, len(layout.tile)), dtype), np.empty((bands, tiles, len(layout.tile)), dtype)
    merges, paths = np.empty((groups * FRAMES, width), dtype), np.empty((width, groups * FRAMES), np.int64)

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
    for term in range(4):
        if len(given[term]) == 1:
            in_groups(given[term], 0, groups * FRAMES, borrowed(weighting)[term])
    end = 0
    for utterance, frames in enumerate(utterances.lengths):
        start, end = end, end + frames
        if not is_own(utterance, count, worker, workers):
            continue
        if len(moving.means):
            fill_gaussians(
                moving.means[utterance], moving.variances[utterance], moving.log_weights, moving.rows, layout, gaussians
            )
        lengths, used = filled(merging[0], frames), -(-frames // FRAMES)
        in_groups(utterances.features, start, frames, features)
        for group in range(used):
            for dim in range(x.shape[1]):
                x[group, dim] -= gaussians.centre[dim]
        for term in range(4):
            if len(given[term]) > 1:
                in_groups(given[term], start, frames, borrowed(weighting)[term])
        for frame in range(frames if bands > 1 else 0):
            merging[frame] = filled(lengths, utterances.merges[min(start + frame, len(utterances.merges) - 1)])

        for block in range(blocks):
            chain = Chain(borrowed(moves.starts), borrowed(moves.sources), weights[block], initial[block], final[block])
            held = min(moving.means.shape[1] - block * width, width)
            own = (
                affine[block],
                constants[block, : -(-states * held // width)],
                gains[block],
                borrowed(gaussians.stream_starts),
            )
            for turn in range(1 + (len(utterances.path_exponents) > 0)):
                emit(x[:used], *own, coupled, terms[0], terms[1], terms[2 + turn], scratch, untiled(emissions, lengths))
                if held < width:
                    open_out(by_state(borrowed(cells), layout.lanes)[0], frames, states, held, layout.lanes)
                if turn:
                    continue
                if measuring is None:
                    best = forward(emissions, chain, merging, lengths, frames, None, trellis, None, endings)
                else:
                    origins = vectors(cells, layout.tile)[1]
                    best = forward(emissions, chain, merging, lengths, frames, None, trellis, origins, endings)
                vectors(results, layout.lanes)[0, utterance, block] = best
            if measuring is not None:
                along = borrowed(results)[1, utterance, block]
                _along_paths(borrowed(cells), borrowed(ends), frames, layout, borrowed(paths), along)
                for lane in range(width):
                    total = results[0, utterance, block, lane]
                    along[lane] = along[lane] if total > -inf else total
    keep_alive((gaussians, features, weighting, densities, cells, rows, ends, merges, paths))


@kernel
def _score_utterances(workers: int, *arguments: object) -> None:
    """`results` is (1, utterances, blocks, lanes) for scores, or if `measuring` (2, ...) for path emissions too."""
    on_threads(_score_share, workers, arguments)


class PackedModels:
    """Means and variances have a leading axis of utterances if they move for each, and are packed as it comes."""

    def __init__(self, mixtures: Mixtures, state_exponents: Tensor, topology: Sequence[Tensor]) -> None:
        means, variances, log_weights, stream_sizes, couplings = mixtures
        self.moves = pack_moves(*topology)
        rows = lane_rows(means.shape[-4], means.shape[-3], means.dtype)
        weights, self.state_exponents = (
            to_lanes(as_array(each), rows, means.dtype) for each in (log_weights, state_exponents)
        )
        self.layout, self.speakers = layout_for(weights.shape[-1]), means.shape[-4]
        terms = 2 if couplings is None else 2 + couplings.shape[-1]
        self.gaussians = blank_gaussians(weights, stream_sizes, terms, means.dtype)
        nobody = np.empty((0, *means.shape[-4:]), weights.dtype)
        self.moving = _Moving(nobody, nobody, weights, rows)
        if means.ndim == 5:
            self.move(mixtures)
        else:
            fill_gaussians(as_array(means), as_array(variances), weights, rows, self.layout, self.gaussians)
        if couplings is not None:
            add_couplings(self.gaussians, couplings, means, rows)

    def move(self, mixtures: Mixtures) -> None:
        self.moving = self.moving._replace(means=as_array(mixtures.means), variances=as_array(mixtures.variances))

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
        count, (blocks, states, mixtures, dims, terms, width) = len(lengths), self.gaussians.affine.shape
        aligning, measured = as_array(exponents[0]), as_array(exponents[-1])
        utterances = _Utterances(
            lengths,
            as_array(features),
            aligning,
            measured[: 0 if len(exponents) == 1 or np.array_equal(aligning, measured) else None],
            as_array(floors),
            as_array(offsets),
            np.ones(1, bool) if merges is None else as_array(merges),
        )
        results, measuring = np.empty((len(exponents), count, blocks, width)), len(exponents) > 1 or None
        workers = worker_count(count, len(features) * blocks * states * mixtures * dims * terms)
        models = self.gaussians, terms > 2 or None, self.moving, self.state_exponents, self.moves
        _score_utterances(workers, utterances, *models, self.layout, measuring, results)
        return torch.from_numpy(results.reshape(len(results), count, blocks * width)[..., : self.speakers])
