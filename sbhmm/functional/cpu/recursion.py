"""The recursion in logs, with max or log-sum-exp as a parameter, and the way back through its sums.

Every band has its own trellis, `(bands, frames, tiles)`, and one band is the ordinary HMM. The last tile may have
spare states, which no arc reaches. `summing` is True for log-sum-exp and None for max, since Numba compiles only
the side of a test for None that applies.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import inf

from sbhmm.functional.cpu.elementary import exp, log, log_add
from sbhmm.functional.cpu.lanes import Vector, Vectors, any_lane, filled, maximum, minimum, where, widened
from sbhmm.functional.cpu.runtime import inlined
from sbhmm.functional.cpu.tiles import add_at, as_bits, gathered, spread, tile_max, tile_sum, untiled


class Chain(NamedTuple):
    """The moves of each lane's model. `starts` and `sources` are those of its `Arcs`."""

    starts: np.ndarray
    sources: np.ndarray
    weights: Vectors  # bands, slots
    initial: Vectors  # bands, tiles
    final: Vectors  # bands, tiles


class Tally(NamedTuple):
    """`counts`, unless it is empty, gains the flow along each slot's arcs, times each lane's scale."""

    counts: Vectors
    scales: Vector


@inlined
def finite(values: Vector) -> Vector:
    """0 in place of -inf, for a value that is about to be subtracted from others no greater."""
    return where(values > -inf, values, 0.0)


@inlined
def highest(tiles: Vectors, like: Vector) -> Vector:
    peak = tiles[0]
    for tile in range(1, len(tiles)):
        peak = maximum(tiles[tile], peak)
    return tile_max(peak, like)


@inlined
def _way_in(scores: Vectors, chain: Chain, band: int, slot: int) -> Vector:
    like = chain.initial[0, 0]
    return gathered(scores, chain.sources[slot], like) + spread(chain.weights[band, slot], like)


@inlined
def _best_way(scores: Vectors, chain: Chain, band: int, tile: int) -> tuple[Vector, Vector]:
    """The best of the ways into each state of a tile, and where the first of the best comes from."""
    first = np.uint64(chain.starts[tile])
    best = _way_in(scores, chain, band, first)
    origin = as_bits(chain.sources[first], best, scores[0])
    for slot in range(first + np.uint64(1), np.uint64(chain.starts[tile + 1])):
        score = _way_in(scores, chain, band, slot)
        origin = where(score > best, as_bits(chain.sources[slot], best, scores[0]), origin)
        best = maximum(score, best)
    return best, origin


@inlined
def _all_ways(scores: Vectors, chain: Chain, band: int, tile: int) -> Vector:
    first, last = chain.starts[tile], chain.starts[tile + 1]
    if last - first == 2:
        return log_add(_way_in(scores, chain, band, first), _way_in(scores, chain, band, first + np.uint32(1)))
    best, _ = _best_way(scores, chain, band, tile)
    total = filled(best, 0)
    for slot in range(first, last):
        total += exp(_way_in(scores, chain, band, slot) - best)
    return best + log(total)


@inlined
def _merge(trellis: Vectors, row: int, merging: Vector) -> None:
    """Replace each band's value by the mean over bands (eq. 6), in the lanes where `merging` is positive."""
    bands, _, tiles = trellis.shape
    if any_lane(merging > 0):
        for tile in range(tiles):
            total = trellis[0, row, tile]
            for band in range(1, bands):
                total += trellis[band, row, tile]
            for band in range(bands):
                trellis[band, row, tile] = where(merging > 0, total / bands, trellis[band, row, tile])


@inlined
def forward(emissions: Vectors, *others: Any) -> Vector:
    """`_forward`. With few states its loops over bands cost more than its sums, and a constant removes them."""
    bands = len(emissions)
    return _forward(1, emissions, *others) if bands == 1 else _forward(bands, emissions, *others)


@inlined
def _forward(
    bands: int,
    emissions: Vectors,
    chain: Chain,
    merges: Vectors,
    lengths: Vector,
    frames: int,
    summing: bool | None,
    trellis: Vectors,
    origins: Vectors | None,
    endings: Vectors,
) -> Vector:
    """The mean of the bands' scores, in float64. `endings` gets each state's score as the end of its band's path.

    The `trellis` has a row for each frame, or two that take turns. Any `origins` get the state that each best path
    came from. Either may be the `emissions` themselves.
    """
    tiles, rows = emissions.shape[2], 1 if trellis.shape[1] == 2 else -1
    taken_out = at_end = filled(widened(lengths), 0)
    for band in range(bands):
        for tile in range(tiles):
            trellis[band, 0, tile] = chain.initial[band, tile] + emissions[band, 0, tile]
            endings[band, tile] = filled(endings[band, tile], -inf)
    time = filled(lengths, 0)
    for frame in range(frames):
        row = np.uint64(frame & rows)
        for band in range(bands if frame else 0):
            previous = trellis[band, np.uint64((frame - 1) & rows)]
            # Taking each frame's peak out of the next keeps float32 exact however long the sequence is.
            scores, peak = untiled(previous, lengths), finite(highest(previous, lengths))
            taken_out += widened(peak)
            for tile in range(tiles):
                emitted = emissions[band, frame, tile]
                if summing is None:
                    arrival, origin = _best_way(scores, chain, band, tile)
                    if origins is not None:
                        origins[band, frame, tile] = origin
                else:
                    arrival = _all_ways(scores, chain, band, tile)
                trellis[band, row, tile] = arrival - peak + emitted
        if bands > 1:
            _merge(trellis, row, merges[frame])
        time += 1
        ending = lengths == time
        if any_lane(ending):
            at_end = where(ending, taken_out, at_end)
            for band in range(bands):
                for tile in range(tiles):
                    endings[band, tile] = where(
                        ending, trellis[band, row, tile] + chain.final[band, tile], endings[band, tile]
                    )

    for band in range(bands):
        best = highest(endings[band], lengths)
        if summing is not None:
            best += log(_total(endings[band], best))
        at_end += widened(best)
    return at_end / bands


@inlined
def _total(scores: Vectors, best: Vector) -> Vector:
    total = filled(scores[0], 0)
    for tile in range(len(scores)):
        total += exp(scores[tile] - best)
    return tile_sum(total, best)


@inlined
def _send(flow: Vector, chain: Chain, slot: int, into: Vectors, tally: Tally) -> None:
    add_at(into, chain.sources[slot], flow)
    if len(tally.counts):
        tally.counts[slot] += widened(flow * tally.scales)


@inlined
def _share_out(flow: Vector, scores: Vectors, chain: Chain, tile: int, into: Vectors, tally: Tally) -> None:
    """Share `flow` among the ways into each state of a tile, by their probabilities."""
    first, last = chain.starts[tile], chain.starts[tile + 1]
    if last - first == 2:
        one, other = _way_in(scores, chain, 0, first), _way_in(scores, chain, 0, first + np.uint32(1))
        ratio = exp(minimum(one, other) - maximum(one, other))
        most = flow / (ratio + 1)
        _send(where(one > other, most, most * ratio), chain, first, into, tally)
        _send(where(one > other, most * ratio, most), chain, first + np.uint32(1), into, tally)
    elif any_lane(flow > 0):
        arrival = _all_ways(scores, chain, 0, tile)
        for slot in range(first, last):
            _send(flow * exp(_way_in(scores, chain, 0, slot) - arrival), chain, slot, into, tally)


@inlined
def backward(
    trellis: Vectors, chain: Chain, endings: Vectors, lengths: Vector, frames: int, flows: Vectors, tally: Tally
) -> None:
    """Turn one band's trellis of log-sums into posteriors in place, by sending a unit of flow back from its end.

    `flows` is scratch, with a row of tiles.
    """
    tiles, zero, best = len(flows), filled(flows[0], 0), highest(endings, lengths)
    into, time = untiled(flows, lengths), filled(lengths, frames)
    for step in range(frames):
        frame = np.uint64(frames - 1 - step)
        scores = trellis[frame]
        for tile in range(tiles):
            flows[tile] = zero
        ending = lengths == time
        if any_lane(ending):
            for tile in range(tiles):
                flows[tile] = where(ending, exp(endings[tile] - best), zero)
        for tile in range(tiles if step else 0):
            _share_out(trellis[frame + np.uint64(1), tile], untiled(scores, lengths), chain, tile, into, tally)
        total = zero
        for tile in range(tiles):
            total += flows[tile]
        # Rounding would otherwise drain or swell the flow over a long sequence.
        correction = reciprocal(tile_sum(total, lengths))
        for tile in range(tiles):
            scores[tile] = flows[tile] * correction
        time -= 1


@inlined
def reciprocal(values: Vector) -> Vector:
    return where(values > 0, 1 / values, 0.0)
