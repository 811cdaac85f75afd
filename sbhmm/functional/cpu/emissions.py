"""Gaussians and their mixtures, for a group of frames at a time so that each load of a Gaussian serves them all."""

import numpy as np

from sbhmm.functional.cpu.elementary import exp, log, log_add
from sbhmm.functional.cpu.lanes import Vector, Vectors, filled, maximum, vectors
from sbhmm.functional.cpu.runtime import inlined
from sbhmm.functional.cpu.tiles import load_tile, put_column, spread

# Frames in a group: enough independent sums to keep the multipliers busy.
FRAMES = 4
# Groups whose densities stay in the cache, from the Gaussians to the sum over the mixture.
SPAN = 16


@inlined
def in_groups(rows: np.ndarray, start: int, frames: int, into: np.ndarray) -> None:
    """Fill `(groups, columns, frames in a group)`. There may be one row for all frames, and the last fills a group."""
    for group in range(-(-frames // FRAMES)):
        for place in range(FRAMES):
            row = np.uint64(min(start + min(group * FRAMES + place, frames - 1), len(rows) - 1))
            for column in range(rows.shape[1]):
                into[group, column, place] = rows[row, column]


@inlined
def gaussian(x: Vectors, affine: Vectors, constant: Vector, first: int, last: int, coupled: bool | None) -> Vector:
    """One Gaussian's log-density over dims `first` to `last`. `coupled` is None for diagonal covariances."""
    density = constant
    for dim in range(first, last):
        deviation = affine[dim, 0] * spread(x[dim], density) + affine[dim, 1]
        if coupled is not None:
            for other in range(first, dim):
                deviation += affine[dim, np.uint64(other - first + 2)] * spread(x[other], density)
        density -= deviation * deviation
    return density


@inlined
def _log_sum(densities: Vectors, mixtures: int, group: int) -> Vector:
    best = densities[0, group]
    if mixtures == 1:
        return best
    if mixtures == 2:
        return log_add(best, densities[1, group])
    for mixture in range(1, mixtures):
        best = maximum(densities[mixture, group], best)
    total = filled(best, 0)
    for mixture in range(mixtures):
        total += exp(densities[mixture, group] - best)
    return best + log(total)


@inlined
def emit(
    x: Vectors,
    affine: Vectors,
    constants: Vectors,
    gains: Vectors,
    stream_starts: np.ndarray,
    coupled: bool | None,
    floors: Vectors,
    offsets: Vectors,
    exponents: Vectors,
    scratch: Vectors,
    emissions: Vectors,
) -> None:
    """Sum the streams' weighted log-likelihoods, or keep them apart if each has a band of its own.

    `x` is `(groups, dims)`, the weighting `(groups, streams)`, and `scratch` `(mixtures + 1, SPAN)`.
    """
    bands, (states, streams, mixtures), totals = len(emissions), constants.shape, scratch[-1]
    for start in range(0, len(x), SPAN):
        span = x[start : start + SPAN]
        for state in range(states):
            for stream in range(streams):
                first, last = stream_starts[stream], stream_starts[stream + 1]
                for mixture in range(mixtures):
                    constant = filled(totals[0], constants[state, stream, mixture])
                    for group in range(len(span)):
                        scratch[mixture, group] = gaussian(
                            span[group], affine[state, mixture], constant, first, last, coupled
                        )
                # Eq. 6 takes a plain mean of the bands, so each is scaled by their number.
                gain = gains[state, stream] * bands
                for group in range(len(span)):
                    score, place = _log_sum(scratch, mixtures, group), np.uint64(start + group)
                    score = maximum(spread(floors[place, stream], score), score) + spread(offsets[place, stream], score)
                    score *= gain * spread(exponents[place, stream], score)
                    if bands == 1 and stream > 0:
                        score += totals[group]
                    if bands == 1 and stream < streams - 1:
                        totals[group] = score
                    else:
                        put_column(emissions[min(stream, bands - 1), place * np.uint64(FRAMES) :], state, score)


@inlined
def open_out(cells: np.ndarray, frames: int, states: int, held: int, lane_ids: tuple) -> None:
    """Give each state its own lanes again, in `(bands, frames, states, lanes)` that were closed up to `held`."""
    emissions, (bands, rows, columns, width) = vectors(cells, lane_ids), cells.shape
    for band in range(bands):
        for state in range(states - 1, 0, -1):
            for frame in range(np.uint64(frames)):
                offset = (band * rows + np.int64(frame)) * columns * width + state * held
                emissions[band, frame, np.uint64(state)] = load_tile(
                    cells, (0,), offset, len(lane_ids), emissions[0, 0, 0]
                )
