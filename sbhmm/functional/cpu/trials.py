"""Trial scoring, from features to Viterbi scores: one speaker to a lane, and one utterance at a time to a thread.

No array of frames by speakers by states is ever made. One block of speakers' emissions stays in the cache from
the Gaussians to the end of the recursion.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy import inf
from torch import Tensor

from sbhmm.functional.cpu.elementary import log_add
from sbhmm.functional.cpu.lanes import Vector, Vectors, filled, maximum, register_width, vectors, where, widened
from sbhmm.functional.cpu.recursion import Arcs, backward, find_arcs, forward
from sbhmm.functional.cpu.runtime import aligned_array, as_array, inlined, kernel, run_workers, worker_count

# Frames scored for each load of a Gaussian: enough independent sums to keep the multipliers busy.
_FRAMES = 4


class _Utterances(NamedTuple):
    starts: np.ndarray  # utterances + 1
    features: np.ndarray  # frames, dims
    exponents: np.ndarray  # frames or 1, streams
    floors: np.ndarray  # frames or 1, streams
    merges: np.ndarray  # frames


class _Models(NamedTuple):
    """A Gaussian's log-density in a stream is `constant - sum((scale * (x - centre) + shift) ** 2)`."""

    affine: np.ndarray  # utterances or 1, blocks, states, mixtures, dims, (scale, shift), lanes
    constants: np.ndarray  # utterances or 1, blocks, states, streams, mixtures, lanes
    centre: np.ndarray  # dims
    stream_starts: np.ndarray  # streams + 1
    initial: np.ndarray  # blocks, bands, states, lanes
    weights: np.ndarray  # blocks, bands, arcs, lanes


class _Scratch(NamedTuple):
    frames: np.ndarray
    emissions: np.ndarray
    trellis: np.ndarray
    merges: np.ndarray
    flows: np.ndarray
    no_counts: np.ndarray


@inlined
def _gaussian(x: np.ndarray, affine: Vectors, constant: Vector, first: int, last: int) -> tuple[Vector, ...]:
    """One Gaussian's log-density over dims `first` to `last`, at the first four frames of `x`."""
    a = b = c = d = constant
    for dim in range(first, last):
        scale, shift = affine[dim, 0], affine[dim, 1]
        p, q = scale * x[0, dim] + shift, scale * x[1, dim] + shift
        r, s = scale * x[2, dim] + shift, scale * x[3, dim] + shift
        a, b, c, d = a - p * p, b - q * q, c - r * r, d - s * s
    return a, b, c, d


@inlined
def _mixture(x: np.ndarray, affine: Vectors, constants: Vectors, first: int, last: int) -> tuple[Vector, ...]:
    a, b, c, d = _gaussian(x, affine[0], constants[0], first, last)
    for mixture in range(1, len(constants)):
        p, q, r, s = _gaussian(x, affine[mixture], constants[mixture], first, last)
        a, b, c, d = log_add(a, p), log_add(b, q), log_add(c, r), log_add(d, s)
    return a, b, c, d


@inlined
def _emit(
    x: np.ndarray,
    frames: int,
    affine: Vectors,
    constants: Vectors,
    stream_starts: np.ndarray,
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
                scores = _mixture(x[start:], affine[state], constants[state, stream], first, last)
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


@kernel
def _score_utterances(
    utterances: _Utterances,
    models: _Models,
    arcs: Arcs,
    chosen: np.ndarray,
    lane_ids: tuple,
    scratch: _Scratch,
    results: np.ndarray,
) -> None:
    """`results` is (1, utterances, blocks, lanes) for scores, or (2, ...) for path emissions too."""
    affine, constants = vectors(models.affine, lane_ids), vectors(models.constants, lane_ids)
    initial, weights = vectors(models.initial, lane_ids), vectors(models.weights, lane_ids)
    emissions, trellis = vectors(scratch.emissions, lane_ids), vectors(scratch.trellis, lane_ids)
    merges, flows = vectors(scratch.merges, lane_ids), vectors(scratch.flows, lane_ids)
    scores, no_counts = vectors(results, lane_ids), vectors(scratch.no_counts, lane_ids)
    x = scratch.frames

    for utterance in chosen:
        start = utterances.starts[utterance]
        frames = utterances.starts[utterance + 1] - start
        lengths = filled(flows[0], frames)
        features, merging = utterances.features[start:], utterances.merges[start:]
        for frame in range(frames):
            for dim in range(x.shape[1]):
                x[frame, dim] = features[frame, dim] - models.centre[dim]
            merges[frame] = filled(lengths, merging[frame])
        exponents = utterances.exponents[min(start, len(utterances.exponents) - 1) :]
        floors = utterances.floors[min(start, len(utterances.floors) - 1) :]
        own = min(utterance, len(affine) - 1)
        for block in range(len(weights)):
            _emit(
                x, frames, affine[own, block], constants[own, block], models.stream_starts, exponents, floors, emissions
            )
            best = forward(emissions, trellis, initial[block], weights[block], arcs, merges, lengths, frames, True)
            scores[0, utterance, block] = best
            if len(results) > 1:
                backward(trellis, weights[block], arcs, merges[:0], lengths, frames, True, flows, no_counts)
                scores[1, utterance, block] = where(best > -inf, _along_paths(emissions, trellis, frames), best)


def _speakers_to_lanes(values: np.ndarray, axis: int, dtype: torch.dtype) -> np.ndarray:
    """Split the speaker axis into blocks, and lanes that go last. The last speaker fills the spare lanes."""
    width = register_width(dtype)
    blocks = -(-values.shape[axis] // width)
    split = np.moveaxis(values.take(np.arange(blocks * width).reshape(blocks, width), axis, mode="clip"), axis + 1, -1)
    packed = aligned_array(*split.shape, dtype=dtype)
    packed[...] = split
    return packed


def _pack_models(
    means: np.ndarray,
    variances: np.ndarray,
    log_weights: np.ndarray,
    stream_sizes: tuple[int, ...],
    initial: np.ndarray,
    weights: np.ndarray,
    dtype: torch.dtype,
) -> _Models:
    stream_starts = np.cumsum([0, *stream_sizes])
    centre = means.reshape(-1, means.shape[-1]).mean(0)
    scales = (2 * variances) ** -0.5
    affine = np.stack([scales, (centre - means) * scales], axis=-1)
    normalisers = np.add.reduceat(np.log(2 * np.pi * variances) / 2, stream_starts[:-1], axis=-1)
    return _Models(
        _speakers_to_lanes(affine, 1, dtype),
        _speakers_to_lanes(log_weights - normalisers.swapaxes(-1, -2), 1, dtype),
        centre,
        stream_starts.astype(np.uint32),
        _speakers_to_lanes(initial, 0, dtype),
        _speakers_to_lanes(weights, 0, dtype),
    )


def run(
    features: Tensor,
    lengths: Tensor,
    means: Tensor,
    variances: Tensor,
    log_weights: Tensor,
    stream_sizes: tuple[int, ...],
    transitions: Tensor,
    initial: Tensor,
    final: Tensor,
    exponents: Tensor,
    floors: Tensor,
    merges: Tensor,
    path_emissions: bool,
) -> np.ndarray:
    """Scores as `(1, utterances, speakers)`, or `(2, ...)` with the emissions along the best paths."""
    count, (frames, dims) = len(lengths), features.shape
    speakers, bands, states = initial.shape
    dtype, width = features.dtype, register_width(features.dtype)
    matrices = as_array(transitions)
    arcs, places = find_arcs(matrices)
    weights = np.concatenate([matrices.reshape(speakers, bands, -1).take(places, axis=2), as_array(final)], axis=2)
    gaussians = as_array(means), as_array(variances), as_array(log_weights)
    models = _pack_models(*gaussians, stream_sizes, as_array(initial), weights, dtype)
    sizes = as_array(lengths)
    utterances = _Utterances(np.append(0, sizes.cumsum()), *map(as_array, (features, exponents, floors, merges)))
    results = np.empty((1 + path_emissions, count, len(models.weights), width))
    capacity = int(sizes.max(initial=0)) + _FRAMES
    workers = worker_count(count, frames * models.affine[0].size // width)

    def work(worker: int) -> None:
        scratch = _Scratch(
            frames=np.zeros((capacity, dims), models.centre.dtype),
            emissions=aligned_array(bands, capacity, states, width, dtype=dtype),
            trellis=aligned_array(bands, capacity, states, width, dtype=dtype),
            merges=aligned_array(capacity, width, dtype=dtype),
            flows=aligned_array(states, width, dtype=dtype),
            no_counts=np.empty((bands, 0, width)),
        )
        chosen = np.arange(worker, count, workers)
        _score_utterances(utterances, models, arcs, chosen, tuple(range(width)), scratch, results)

    run_workers(work, workers)
    return results.reshape(len(results), count, len(models.weights) * width)[..., :speakers]
