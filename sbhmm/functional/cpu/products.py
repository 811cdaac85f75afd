"""Forward-backward on scaled probabilities, where a frame is a matrix product and no arc needs an exponential.

That is exact so long as every state stays within reach of the likeliest, as it does when most moves are allowed.
The forward pass checks this, and the caller turns to logs where it fails. A matrix is `(tiles, states)`. Spare
states have emissions of -inf, and ways in of probability 1, so that they pass the check.
"""

import numpy as np
from numpy import inf

from sbhmm.functional.cpu.elementary import exp, log
from sbhmm.functional.cpu.lanes import Vector, Vectors, any_lane, filled, is_single, maximum, minimum, where, widened
from sbhmm.functional.cpu.recursion import Tally, finite, highest, reciprocal
from sbhmm.functional.cpu.runtime import inlined
from sbhmm.functional.cpu.tiles import lane_sums, spread, tile_sum, untiled

# Frames whose flows are added up in a register, before they join the counts in float64.
_SPAN = 32


@inlined
def _product(values: Vectors, column: Vectors, like: Vector) -> Vector:
    total = values[0] * spread(column[0], like)
    for state in range(1, len(column)):
        total += values[state] * spread(column[state], like)
    return total


@inlined
def scaled_forward(
    cells: Vectors, matrix: Vectors, initial: Vectors, final: Vectors, lengths: Vector, frames: int, alphas: Vectors
) -> tuple[Vector, bool]:
    """The log-likelihoods, and whether they are exact. `cells` go from emissions to scaled probabilities."""
    tiles, zero = len(initial), filled(initial[0], 0)
    # What underflows is then less than the rounding error of every state that it might have led to.
    least = 1e-14 if is_single(lengths) else 1e-140
    total, scale, time = filled(widened(lengths), 0), filled(lengths, 1), filled(lengths, 0)
    for frame in range(frames):
        inside, row = lengths > time, cells[frame]
        time += 1
        if frame == 0 or any_lane(lengths == time):
            for tile in range(tiles):
                row[tile] += where(time == 1, initial[tile], zero) + where(lengths == time, final[tile], zero)
        peak, mass, weakest = finite(highest(row, lengths)), zero, filled(zero, inf)
        before = untiled(alphas[np.uint64(max(frame - 1, 0))], lengths)
        for tile in range(tiles):
            arrival = _product(before, matrix[tile], zero) if frame else zero + 1
            weakest = minimum(arrival, weakest)
            row[tile] = exp(minimum(row[tile] - peak, 0.0)) * scale  # NaN in a lane can hide its peak.
            alphas[frame, tile] = arrival * row[tile]
            mass += alphas[frame, tile]
        found = tile_sum(mass, lengths)
        if any_lane(where(inside, least - minimum(weakest * scale, found), zero) > 0):
            return total, False
        total += widened(where(inside, log(found), 0.0)) + widened(where(inside, peak, 0.0))
        scale = 1 / maximum(found, least)
    return total, True


@inlined
def scaled_backward(
    cells: Vectors,
    transposed: Vectors,
    alphas: Vectors,
    lengths: Vector,
    frames: int,
    posteriors: Vectors,
    counting: bool,
) -> None:
    """`posteriors` may be the `alphas`, unless `count_flows` is to follow."""
    tiles, zero, time = len(transposed), filled(cells[0, 0], 0), filled(lengths, frames)
    for step in range(frames):
        frame, mass = np.uint64(frames - 1 - step), zero
        after = untiled(cells[frame + np.uint64(min(step, 1))], lengths)
        for tile in range(tiles):
            beta = _product(after, transposed[tile], zero) if step else zero
            beta += where(lengths == time, zero + 1, zero)
            cells[frame, tile] *= beta
            posteriors[frame, tile] = alphas[frame, tile] * beta
            mass += posteriors[frame, tile]
        correction = reciprocal(tile_sum(mass, lengths))
        for tile in range(tiles):
            posteriors[frame, tile] *= correction
        for tile in range(tiles if counting else 0):
            cells[frame, tile] *= correction
        time -= 1


@inlined
def count_flows(cells: Vectors, matrix: Vectors, alphas: Vectors, frames: int, tally: Tally) -> None:
    """After the backward pass. Lanes that share a matrix share their counts."""
    (tiles, states), zero = matrix.shape, filled(cells[0, 0], 0)
    sources = untiled(alphas, tally.scales)
    for first in range(1, frames, _SPAN):
        for tile in range(tiles):
            for state in range(states):
                flow, moves = zero, matrix[tile, state]
                for frame in range(np.uint64(first), np.uint64(min(first + _SPAN, frames))):
                    flow += sources[frame - np.uint64(1), state] * cells[frame, tile]
                flow = flow * spread(moves, zero) * tally.scales
                tally.counts[tile * states + state] += widened(lane_sums(flow, moves))
