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

from sbhmm.functional.cpu.elementary import log_add
from sbhmm.functional.cpu.lanes import Vector, Vectors, filled, maximum, vectors, where, widened
from sbhmm.functional.cpu.packing import (
    Gaussians,
    Moves,
    add_couplings,
    blank_gaussians,
    fill_gaussians,
    pack_moves,
    to_lanes,
)
from sbhmm.functional.cpu.recursion import backward, forward
from sbhmm.functional.cpu.runtime import aligned_array, as_array, inlined, kernel, run_workers, worker_count
from sbhmm.functional.gaussians import Mixtures

# Frames scored for each load of a Gaussian: enough independent sums to keep the multipliers busy.
_FRAMES = 4
# Threads take their utterances in this many helpings each, so that one that starts late holds nobody up.
_HELPINGS = 8


class _Utterances(NamedTuple):
    starts: np.ndarray  # utterances + 1
    features: np.ndarray  # frames, dims
    exponents: np.ndarray  # frames or 1, streams
    path_exponents: np.ndarray  # frames or 1, streams
    floors: np.ndarray  # frames or 1, streams
    offsets: np.ndarray  # frames or 1, streams
    merges: np.ndarray  # frames or 1


class _Scratch(NamedTuple):
    frames: np.ndarray
    terms: np.ndarray  # 1 or 2 sets of exponents, streams, frames, (floor, offset, exponent)
    emissions: np.ndarray
    trellis: np.ndarray
    merges: np.ndarray
    flows: np.ndarray
    no_counts: np.ndarray


@inlined
def _gaussian(
    x: np.ndarray, affine: Vectors, constant: Vector, first: int, last: int, coupled: bool | None
) -> tuple[Vector, ...]:
    """One Gaussian's log-density over dims `first` to `last`, at the first four frames of `x`.

    `coupled` is None for diagonal covariances, which Numba then compiles without the inner loop.
    """
    a = b = c = d = constant
    for dim in range(first, last):
        scale, shift = affine[dim, 0], affine[dim, 1]
        p, q = scale * x[0, dim] + shift, scale * x[1, dim] + shift
        r, s = scale * x[2, dim] + shift, scale * x[3, dim] + shift
        if coupled is not None:
            for other in range(first, dim):
                weight = affine[dim, np.uint64(other - first + 2)]
                p, q = p + weight * x[0, other], q + weight * x[1, other]
                r, s = r + weight * x[2, other], s + weight * x[3, other]
        a, b, c, d = a - p * p, b - q * q, c - r * r, d - s * s
    return a, b, c, d


@inlined
def _mixture(
    x: np.ndarray, affine: Vectors, constants: Vectors, first: int, last: int, coupled: bool | None
) -> tuple[Vector, ...]:
    a, b, c, d = _gaussian(x, affine[0], constants[0], first, last, coupled)
    for mixture in range(1, len(constants)):
        p, q, r, s = _gaussian(x, affine[mixture], constants[mixture], first, last, coupled)
        a, b, c, d = log_add(a, p), log_add(b, q), log_add(c, r), log_add(d, s)
    return a, b, c, d


@inlined
def _at(rows: np.ndarray, frame: int) -> np.ndarray:
    """A frame's row, where there may be one for all frames."""
    return rows[min(np.uint64(frame), np.uint64(len(rows) - 1))]


@inlined
def _emit(
    x: np.ndarray,
    frames: int,
    affine: Vectors,
    constants: Vectors,
    gains: Vectors,
    stream_starts: np.ndarray,
    coupled: bool | None,
    terms: np.ndarray,
    emissions: Vectors,
) -> None:
    """Sum the streams' weighted log-likelihoods, or keep them apart if each has a band of its own."""
    bands, streams = len(emissions), len(stream_starts) - 1
    for state in range(len(affine)):
        for stream in range(streams):
            band, adding = (0, stream > 0) if bands == 1 else (stream, False)
            first, last = stream_starts[stream], stream_starts[stream + 1]
            # Eq. 6 takes a plain mean of the bands, so each is scaled by their number.
            gain, own = gains[state, stream] * bands, terms[stream]
            for start in range(0, frames, _FRAMES):
                scores = _mixture(x[start:], affine[state], constants[state, stream], first, last, coupled)
                for step in range(_FRAMES):
                    frame = np.uint64(start + step)
                    floor, offset, exponent = own[frame, 0], own[frame, 1], own[frame, 2]
                    score = (maximum(floor, scores[step]) + offset) * (gain * exponent)
                    emissions[band, frame, state] = emissions[band, frame, state] + score if adding else score


@inlined
def _along_paths(emissions: Vectors, occupancies: Vectors, frames: int) -> Vector:
    total = widened(filled(emissions[0, 0, 0], 0))
    for band in range(len(emissions)):
        for frame in range(frames):
            visited = filled(emissions[0, 0, 0], 0)
            for state in range(emissions.shape[2]):
                visited = where(occupancies[band, frame, state] > 0, emissions[band, frame, state], visited)
            total += widened(visited)
    return total / len(emissions)


@kernel
def _score_utterances(
    utterances: _Utterances,
    gaussians: Gaussians,
    coupled: bool | None,
    state_exponents: np.ndarray,
    moves: Moves,
    chosen: np.ndarray,
    lane_ids: tuple,
    scratch: _Scratch,
    results: np.ndarray,
) -> None:
    """`results` is (1, utterances, blocks, lanes) for scores, or (2, ...) for path emissions too."""
    affine, constants = vectors(gaussians.affine, lane_ids), vectors(gaussians.constants, lane_ids)
    initial, weights = vectors(moves.initial, lane_ids), vectors(moves.weights, lane_ids)
    emissions, trellis = vectors(scratch.emissions, lane_ids), vectors(scratch.trellis, lane_ids)
    merges, flows = vectors(scratch.merges, lane_ids), vectors(scratch.flows, lane_ids)
    scores, no_counts = vectors(results, lane_ids), vectors(scratch.no_counts, lane_ids)
    gains = vectors(state_exponents, lane_ids)
    x, terms, arcs, starts = scratch.frames, scratch.terms, moves.arcs, gaussians.stream_starts

    for utterance in chosen:
        start = utterances.starts[utterance]
        frames = utterances.starts[utterance + 1] - start
        lengths, features = filled(flows[0], frames), utterances.features[start:]
        for frame in range(frames):
            for dim in range(x.shape[1]):
                x[frame, dim] = features[frame, dim] - gaussians.centre[dim]
            merges[frame] = filled(lengths, _at(utterances.merges, start + frame))
            for stream in range(terms.shape[1]):
                for measuring in range(len(terms)):
                    exponents = utterances.path_exponents if measuring else utterances.exponents
                    terms[measuring, stream, frame, 0] = _at(utterances.floors, start + frame)[stream]
                    terms[measuring, stream, frame, 1] = _at(utterances.offsets, start + frame)[stream]
                    terms[measuring, stream, frame, 2] = _at(exponents, start + frame)[stream]
        for block in range(len(weights)):
            best, own = widened(lengths), weights[block]
            for measuring in range(len(results)):
                if measuring < len(terms):
                    _emit(
                        x,
                        frames,
                        affine[block],
                        constants[block],
                        gains[block],
                        starts,
                        coupled,
                        terms[measuring],
                        emissions,
                    )
                if measuring:
                    backward(trellis, own, arcs, merges[:0], lengths, frames, True, flows, no_counts)
                    best = where(best > -inf, _along_paths(emissions, trellis, frames), best)
                else:
                    best = forward(emissions, trellis, initial[block], own, arcs, merges, lengths, frames, True)
                scores[measuring, utterance, block] = best


class PackedModels:
    """Means and variances have a leading axis of utterances if they move for each, and are packed as it comes."""

    def __init__(self, mixtures: Mixtures, state_exponents: Tensor, topology: Sequence[Tensor]) -> None:
        means, variances, log_weights, stream_sizes, couplings = mixtures
        self.dtype, self.stream_sizes, self.moves = means.dtype, stream_sizes, pack_moves(*topology)
        self.log_weights, self.state_exponents = (
            to_lanes(as_array(each), self.dtype) for each in (log_weights, state_exponents)
        )
        self.lane_ids = tuple(range(self.log_weights.shape[-1]))
        self.means, self.variances = as_array(means), as_array(variances)
        self.shared = None
        if means.ndim == 4:
            terms = 2 if couplings is None else 2 + couplings.shape[-1]
            self.shared = blank_gaussians(self.log_weights, stream_sizes, terms, self.dtype)
            fill_gaussians(self.means, self.variances, self.log_weights, self.lane_ids, *self.shared)
            if couplings is not None:
                add_couplings(self.shared, couplings, means)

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
        count, (frames, dims), dtype = len(lengths), features.shape, self.dtype
        blocks, bands, states, width = self.moves.initial.shape
        aligning, measuring = as_array(exponents[0]), as_array(exponents[-1])
        weightings = 1 if len(exponents) == 1 or np.array_equal(aligning, measuring) else 2
        merging = np.ones(1, bool) if merges is None else as_array(merges)
        starts = np.concatenate([[0], lengths.cumsum()])
        utterances = _Utterances(
            starts, as_array(features), aligning, measuring, as_array(floors), as_array(offsets), merging
        )
        results = np.empty((len(exponents), count, blocks, width))
        capacity = int(lengths.max(initial=0)) + _FRAMES
        workers = worker_count(count, 2 * frames * blocks * math.prod(self.means.shape[-3:]))
        size = max(count // (workers * _HELPINGS if workers > 1 else 1), 1) if self.shared else 1
        helpings = iter(range(0, count, size))

        def work(_: int) -> None:
            gaussians = self.shared or blank_gaussians(self.log_weights, self.stream_sizes, 2, dtype)
            models = gaussians, gaussians.affine.shape[-2] > 2 or None, self.state_exponents, self.moves
            scratch = _Scratch(
                frames=np.zeros((capacity, dims), aligning.dtype),
                terms=np.zeros((weightings, len(self.stream_sizes), capacity, 3), aligning.dtype),
                emissions=aligned_array(bands, capacity, states, width, dtype=dtype),
                trellis=aligned_array(bands, capacity, states, width, dtype=dtype),
                merges=aligned_array(capacity, width, dtype=dtype),
                flows=aligned_array(states, width, dtype=dtype),
                no_counts=np.empty((bands, 0, width)),
            )
            for first in helpings:
                if not self.shared:
                    fill_gaussians(
                        self.means[first], self.variances[first], self.log_weights, self.lane_ids, *gaussians
                    )
                chosen = np.arange(first, min(first + size, count))
                _score_utterances(utterances, *models, chosen, self.lane_ids, scratch, results)

        run_workers(work, workers)
        return torch.from_numpy(results.reshape(len(results), count, blocks * width)[..., : self.means.shape[-4]])
