"""The kernels for given emissions. Each takes items, longest first, and works through them a block at a time."""

import numpy as np
from numpy import inf

from sbhmm.functional.cpu.arcs import Arcs
from sbhmm.functional.cpu.blocks import (
    Batch,
    Layout,
    Results,
    add_gradients,
    lengths_of,
    load_emissions,
    load_ends,
    load_weights,
    row_of,
    store_posteriors,
)
from sbhmm.functional.cpu.elementary import exp
from sbhmm.functional.cpu.lanes import Vector, as_integers, borrowed, filled, keep_alive, vectors, where, widened
from sbhmm.functional.cpu.products import count_flows, scaled_backward, scaled_forward
from sbhmm.functional.cpu.recursion import Chain, backtrack, backward, best_ending, follow_origins, forward
from sbhmm.functional.cpu.runtime import inlined, kernel
from sbhmm.functional.cpu.tiles import by_state, tile_sum


@inlined
def _load(
    batch: Batch,
    items: np.ndarray,
    layout: Layout,
    poison: Vector,
    cells: np.ndarray,
    ends: np.ndarray,
    room: np.ndarray,
) -> tuple[Vector, int]:
    """The lengths and the longest. An item with poison has none: it never ends, so it sends no flow back."""
    lengths, frames = lengths_of(batch, items, layout, room), batch.lengths[items[0]]
    emitted = load_emissions(batch.emissions, items, layout, lengths, frames, vectors(cells, layout.tile))
    poison = tile_sum(poison, lengths) + emitted
    for side, values in enumerate((borrowed(batch.initial), borrowed(batch.final))):
        poison += load_ends(values, items, layout, lengths, vectors(ends, layout.tile)[side])
    vectors(room, layout.lanes)[0] = poison
    return where(poison == 0, lengths, 0.0), frames


@inlined
def _keep_scores(
    scores: Vector, items: np.ndarray, layout: Layout, room: np.ndarray, totals: np.ndarray, into: np.ndarray
) -> None:
    """`room` holds the poison."""
    vectors(totals, layout.lanes)[0] = scores
    for lane in range(len(items)):
        into[items[lane]] = totals[0, lane] + room[0, lane]


@kernel
def in_logs(
    batch: Batch, arcs: Arcs, order: np.ndarray, layout: Layout, summing: bool | None, results: Results
) -> None:
    """Best paths or their gradients, or with `summing` the posteriors and any gradients of one band."""
    bands, width, dtype = batch.emissions.shape[1], len(layout.lanes), batch.emissions.dtype
    tiles, longest, counting = len(arcs.starts) - 1, max(batch.lengths[order[0]], 1), len(results.final_gradients) > 0
    cells = np.empty((bands, longest, tiles, len(layout.tile)), dtype)
    rows = np.empty((bands, 2, tiles, len(layout.tile)), dtype)
    ends = np.empty((3, bands, tiles, len(layout.tile)), dtype)
    weights = np.empty((bands, len(arcs.places), len(layout.weights)), dtype)
    counts = np.zeros((len(arcs.places) * (counting and summing is not None), len(layout.tile)))
    merges, room, totals = np.empty((longest, width), dtype), np.empty((1, width), dtype), np.empty((1, width))

    trellis, scratch, edges = vectors(cells, layout.tile), vectors(rows, layout.tile), vectors(ends, layout.tile)
    chain = Chain(borrowed(arcs.starts), borrowed(arcs.sources), vectors(weights, layout.weights), edges[0], edges[1])
    origins, last_scores = by_state(as_integers(cells), layout.lanes), by_state(ends, layout.lanes)[2]
    endings = edges[2]
    poison, merging = scratch[0, 0, 0], vectors(merges, layout.lanes)
    for first in range(0, len(order), width):
        items = borrowed(order)[first : first + width]
        if first == 0 or len(batch.transitions) > 1:
            poison = load_weights(batch.transitions, arcs.places, items, layout, poison, weights)
        lengths, frames = _load(batch, items, layout, poison, cells, ends, room)
        for lane in range(len(items) if bands > 1 else 0):
            for frame in range(frames):
                merges[frame, lane] = row_of(batch.merges, items[lane])[frame]

        if summing is None:
            scores = forward(trellis, chain, merging, lengths, frames, None, scratch, trellis, endings)
            _keep_scores(scores, items, layout, room, totals, results.scores)
            _read_back(origins, last_scores, items, batch, results)
        else:
            scores = forward(trellis, chain, merging, lengths, frames, True, trellis, None, endings)
            _keep_scores(scores, items, layout, room, totals, results.scores)
            backward(trellis[0], chain, endings[0], lengths, frames, scratch[0, 0], vectors(counts, layout.tile))
            store_posteriors(trellis[0], items, layout, frames, results.occupancies)
            if counting:
                add_gradients(counts, arcs.places, items, batch, results)
    keep_alive((cells, rows, ends, weights, counts, merges))


@inlined
def _read_back(origins: np.ndarray, endings: np.ndarray, items: np.ndarray, batch: Batch, results: Results) -> None:
    """The best paths, or else the gradients along them."""
    for lane, item in enumerate(items):
        length = batch.lengths[item] if results.scores[item] > -inf else 0
        if len(results.paths):
            for band in range(len(origins)):
                path = borrowed(results.paths)[item, band]
                backtrack(origins[band], lane, best_ending(endings[band], lane), path[:length])
                for frame in range(length, len(path)):
                    path[frame] = -1
        elif length:
            flows, scale = borrowed(results.occupancies)[item], batch.score_gradients[item]
            for band in range(len(origins)):
                last = best_ending(endings[band], lane)
                flows[band, length - 1, last] = 1
                row_of(results.final_gradients, item)[band, last] += scale
            merges = row_of(batch.merges, item)[:length]
            follow_origins(origins, lane, merges, scale, flows, row_of(results.transition_gradients, item))


@kernel
def scaled(batch: Batch, arcs: Arcs, order: np.ndarray, layout: Layout, results: Results) -> np.ndarray:
    """Sums over one band, with dense `arcs`. It returns the items that it couldn't do exactly."""
    states, width, dtype = batch.emissions.shape[3], len(layout.lanes), batch.emissions.dtype
    tiles, longest, counting = len(arcs.starts) - 1, max(batch.lengths[order[0]], 1), len(results.final_gradients) > 0
    cells = np.empty((1, longest, tiles, len(layout.tile)), dtype)
    sums = np.empty((1 + counting, longest, tiles, len(layout.tile)), dtype)
    ends = np.empty((2, 1, tiles, len(layout.tile)), dtype)
    weights = np.empty((2, tiles, states, len(layout.weights)), dtype)
    counts = np.zeros((tiles * states * counting, len(layout.tile)))
    room, totals, left = np.empty((1, width), dtype), np.empty((1, width)), np.zeros(len(order), np.bool_)

    emissions = vectors(cells, layout.tile)[0]
    alphas, posteriors = vectors(sums, layout.tile)[0], vectors(sums, layout.tile)[-1]
    initial, final = vectors(ends, layout.tile)[0, 0], vectors(ends, layout.tile)[1, 0]
    matrix, transposed, shift = vectors(weights, layout.weights)[0], vectors(weights, layout.weights)[1], 0.0
    for first in range(0, len(order), width):
        items = borrowed(order)[first : first + width]
        if first == 0 or len(batch.transitions) > 1:
            shift = _load_matrices(row_of(batch.transitions, items[0])[0], layout, borrowed(weights))
        lengths, frames = _load(batch, items, layout, filled(initial[0], 0), cells, ends, room)
        scores, exact = scaled_forward(emissions, matrix, initial, final, lengths, frames, alphas)
        if not exact or not -inf < shift < inf:
            left[first : first + width] = True
            continue
        scores = where(lengths > 0, scores + widened(lengths - 1) * shift, -inf)
        _keep_scores(scores, items, layout, room, totals, results.scores)
        scaled_backward(emissions, transposed, alphas, lengths, frames, posteriors, counting)
        store_posteriors(posteriors, items, layout, frames, results.occupancies)
        if counting:
            count_flows(emissions, matrix, alphas, lengths, frames, vectors(counts, layout.tile))
            add_gradients(counts, arcs.places, items, batch, results)
    keep_alive((cells, sums, ends, weights, counts))
    return left


@inlined
def _load_matrices(transitions: np.ndarray, layout: Layout, into: np.ndarray) -> float:
    """Probabilities over the highest, whose log it returns, and their transpose. NaN anywhere makes that NaN."""
    states, size, shift = len(transitions), len(layout.weights), -inf
    for source in range(states):
        for target in range(states):
            weight = transitions[source, target]
            shift = weight if weight > shift or weight != weight else shift
    for tile in range(into.shape[1]):
        for state in range(states):
            for place in range(size):
                other = np.uint64(min(tile * size + place, states - 1))
                real = tile * size + place < states
                into[0, tile, state, place] = transitions[state, other] - shift if real else 0
                into[1, tile, state, place] = transitions[other, state] - shift
            for side in range(2):
                vectors(into, layout.weights)[side, tile, state] = exp(vectors(into, layout.weights)[side, tile, state])
    return shift
