"""Trial scoring, from features to Viterbi scores: one speaker to a lane, and one utterance at a time to a thread.

No array of frames by speakers by states is ever made. One block of speakers' emissions stays in the cache from
the Gaussians to the end of the recursion.
"""

from typing import NamedTuple

import numpy as np
from numpy import inf
from torch import Tensor

from sbhmm.functional.cpu.elementary import log_add
from sbhmm.functional.cpu.lanes import Vector, Vectors, filled, maximum, vectors, where, widened
from sbhmm.functional.cpu.packing import Gaussians, Moves
from sbhmm.functional.cpu.recursion import backward, forward
from sbhmm.functional.cpu.runtime import aligned_array, as_array, inlined, kernel, run_workers, worker_count

# Frames scored for each load of a Gaussian: enough independent sums to keep the multipliers busy.
_FRAMES = 4
# Threads take their utterances in this many helpings each, so that one that starts late holds nobody up.
_HELPINGS = 8


class _Utterances(NamedTuple):
    starts: np.ndarray  # utterances + 1
    features: np.ndarray  # frames, dims
    exponents: np.ndarray  # frames or 1, streams
    path_exponents: np.ndarray  # as exponents; no rows if they are the same, or not wanted
    floors: np.ndarray  # frames or 1, streams
    merges: np.ndarray  # frames or 1


class _Scratch(NamedTuple):
    frames: np.ndarray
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
def _emit(
    x: np.ndarray,
    frames: int,
    affine: Vectors,
    constants: Vectors,
    stream_starts: np.ndarray,
    coupled: bool | None,
    exponents: np.ndarray,
    floors: np.ndarray,
    emissions: Vectors,
) -> None:
    """Sum exponent × floored log-likelihood over the streams, or keep them apart if each has a band of its own."""
    bands, streams = len(emissions), len(stream_starts) - 1
    for state in range(len(affine)):
        for stream in range(streams):
            band, adding = (0, stream > 0) if bands == 1 else (stream, False)
            first, last = stream_starts[stream], stream_starts[stream + 1]
            for start in range(0, frames, _FRAMES):
                scores = _mixture(x[start:], affine[state], constants[state, stream], first, last, coupled)
                for offset in range(_FRAMES):
                    frame = np.uint64(start + offset)
                    floor = floors[min(frame, np.uint64(len(floors) - 1)), stream]
                    exponent = exponents[min(frame, np.uint64(len(exponents) - 1)), stream]
                    # Eq. 6 takes a plain mean of the bands, so each is scaled by their number.
                    score = maximum(floor, scores[offset]) * (exponent * np.float32(bands))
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


@inlined
def _from(rows: np.ndarray, start: int) -> np.ndarray:
    """An utterance's rows, where there may be one for all frames."""
    return rows[min(start, len(rows) - 1) :]


@kernel
def _score_utterances(
    utterances: _Utterances,
    gaussians: Gaussians,
    coupled: bool | None,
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
    x, arcs, streams = scratch.frames, moves.arcs, gaussians.stream_starts

    for utterance in chosen:
        start = utterances.starts[utterance]
        frames = utterances.starts[utterance + 1] - start
        lengths = filled(flows[0], frames)
        features, merging = utterances.features[start:], _from(utterances.merges, start)
        for frame in range(frames):
            for dim in range(x.shape[1]):
                x[frame, dim] = features[frame, dim] - gaussians.centre[dim]
            merges[frame] = filled(lengths, merging[min(frame, len(merging) - 1)])
        floors = _from(utterances.floors, start)
        for block in range(len(weights)):
            best = widened(lengths)
            for measuring in range(len(results)):
                if not measuring or len(utterances.path_exponents):
                    exponents = _from(utterances.path_exponents if measuring else utterances.exponents, start)
                    _emit(x, frames, affine[block], constants[block], streams, coupled, exponents, floors, emissions)
                if measuring:
                    backward(trellis, weights[block], arcs, merges[:0], lengths, frames, True, flows, no_counts)
                    best = where(best > -inf, _along_paths(emissions, trellis, frames), best)
                else:
                    best = forward(
                        emissions, trellis, initial[block], weights[block], arcs, merges, lengths, frames, True
                    )
                scores[measuring, utterance, block] = best


def run(
    gaussians: Gaussians,
    moves: Moves,
    features: Tensor,
    lengths: np.ndarray,
    exponents: list[Tensor],
    floors: Tensor,
    merges: Tensor | None,
) -> np.ndarray:
    """Scores as `(1, utterances, lanes)`. A second set of `exponents` adds the emissions along the best paths."""
    count, (frames, dims), dtype = len(lengths), features.shape, features.dtype
    blocks, bands, states, width = moves.initial.shape
    aligning, measuring = as_array(exponents[0]), as_array(exponents[-1])
    utterances = _Utterances(
        np.append(0, lengths.cumsum()),
        as_array(features),
        aligning,
        measuring[:0] if np.array_equal(aligning, measuring) else measuring,
        as_array(floors),
        np.ones(1, bool) if merges is None else as_array(merges),
    )
    results = np.empty((len(exponents), count, blocks, width))
    capacity = int(lengths.max(initial=0)) + _FRAMES
    workers = worker_count(count, frames * gaussians.affine.size // width)
    size = max(count // (workers * _HELPINGS), 1) if workers > 1 else max(count, 1)
    helpings = iter(range(0, count, size))
    coupled = gaussians.affine.shape[-2] > 2 or None

    def work(_: int) -> None:
        scratch = _Scratch(
            frames=np.zeros((capacity, dims), gaussians.centre.dtype),
            emissions=aligned_array(bands, capacity, states, width, dtype=dtype),
            trellis=aligned_array(bands, capacity, states, width, dtype=dtype),
            merges=aligned_array(capacity, width, dtype=dtype),
            flows=aligned_array(states, width, dtype=dtype),
            no_counts=np.empty((bands, 0, width)),
        )
        for first in helpings:
            chosen = np.arange(first, min(first + size, count))
            _score_utterances(utterances, gaussians, coupled, moves, chosen, tuple(range(width)), scratch, results)

    run_workers(work, workers)
    return results.reshape(len(results), count, blocks * width)
