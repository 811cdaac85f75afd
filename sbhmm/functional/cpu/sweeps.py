"""The kernels for given emissions. Each takes items, longest first, and works through them a block at a time."""

import numpy as np
from numpy import inf

from sbhmm.functional.cpu.arcs import Arcs
from sbhmm.functional.cpu.blocks import (
    Batch,
    Layout,
    Results,
    add_counts,
    add_endings,
    lengths_of,
    load_emissions,
    load_ends,
    load_weights,
    own_results,
    row_of,
    scales_of,
    starts_of,
    store_posteriors,
)
from sbhmm.functional.cpu.elementary import exp
from sbhmm.functional.cpu.lanes import (
    Vector,
    Vectors,
    as_integers,
    borrowed,
    filled,
    keep_alive,
    vectors,
    where,
    widened,
)
from sbhmm.functional.cpu.paths import backtrack, best_ending, follow_origins
from sbhmm.functional.cpu.products import count_flows, scaled_backward, scaled_forward
from sbhmm.functional.cpu.recursion import Chain, Tally, backward, forward
from sbhmm.functional.cpu.runtime import inlined, kernel
from sbhmm.functional.cpu.tiles import by_state, tile_sum
from sbhmm.functional.cpu.workers import is_own, on_threads


@inlined
def _load(
    batch: Batch,
    items: np.ndarray,
    layout: Layout,
    poison: Vector,
    cells: np.ndarray,
    ends: np.ndarray,
    room: np.ndarray,
) -> tuple[tuple, Vector]:
    """The lengths as given, and in lanes. There an item with poison has none: it never ends, or sends flow back."""
    given, lengths = lengths_of(batch, items, layout, room)
    emitted = load_emissions(batch.emissions, items, layout, lengths, given[0], vectors(cells, layout.tile))
    poison = tile_sum(poison, lengths) + emitted
    for side, values in enumerate((borrowed(batch.initial), borrowed(batch.final))):
        poison += load_ends(values, items, layout, lengths, vectors(ends, layout.tile)[side])
    vectors(room, layout.lanes)[0] = poison
    return given, where(poison == 0, lengths, 0.0)


@inlined
def _keep_scores(
    scores: Vector, items: np.ndarray, layout: Layout, room: np.ndarray, totals: np.ndarray, into: np.ndarray
) -> None:
    """`room` holds the poison."""
    vectors(totals, layout.lanes)[0] = scores
    for lane in range(len(items)):
        into[items[lane]] = totals[0, lane] + room[0, lane]


@inlined
def _in_logs(
    worker: int,
    workers: int,
    batch: Batch,
    arcs: Arcs,
    order: np.ndarray,
    layout: Layout,
    summing: bool | None,
    ways_in: np.ndarray | None,
    all_results: Results,
) -> None:
    bands, width, dtype = batch.emissions.shape[1], len(layout.lanes), batch.emissions.dtype
    tiles, longest, counting = len(arcs.starts) - 1, max(batch.lengths[order[0]], 1), len(batch.score_gradients) > 0
    cells = np.empty((bands, longest, tiles, len(layout.tile)), dtype)
    rows = np.empty((bands, 2, tiles, len(layout.tile)), dtype)
    ends = np.empty((3, bands, tiles, len(layout.tile)), dtype)
    weights = np.empty((bands, len(arcs.places), len(layout.weights)), dtype)
    counts = np.zeros((len(arcs.places) * (counting and summing is not None), len(layout.tile)))
    merges, room, totals = np.empty((longest, width), dtype), np.empty((1, width), dtype), np.empty((1, width))

    trellis, scratch, edges = vectors(cells, layout.tile), vectors(rows, layout.tile), vectors(ends, layout.tile)
    chain = Chain(borrowed(arcs.starts), borrowed(arcs.sources), vectors(weights, layout.weights), edges[0], edges[1])
    endings, last_scores = edges[2], by_state(ends, layout.lanes)[2]
    poison, merging, results = scratch[0, 0, 0], vectors(merges, layout.lanes), own_results(all_results, batch, worker)
    blocks, loaded = -(-len(order) // width), False
    for block in range(blocks):
        if not is_own(block, blocks, worker, workers):
            continue
        items = borrowed(order)[block * width : (block + 1) * width]
        if not loaded or len(batch.transitions) > 1:
            poison, loaded = load_weights(batch.transitions, arcs.places, items, layout, poison, weights), True
        given, lengths = _load(batch, items, layout, poison, cells, ends, room)
        frames = given[0]
        for lane in range(width if bands > 1 else 0):
            for frame in range(frames):
                merges[frame, lane] = row_of(batch.merges, items[min(lane, len(items) - 1)])[frame]

        if summing is not None:
            scores = forward(trellis, chain, merging, lengths, frames, True, trellis, None, endings)
        elif ways_in is None:
            scores = forward(trellis, chain, merging, lengths, frames, None, scratch, trellis, endings)
        else:
            scores = forward(trellis, chain, merging, lengths, frames, None, trellis, None, endings)
        _keep_scores(scores, items, layout, room, totals, results.scores)

        if summing is not None:
            tally = Tally(vectors(counts, layout.tile), scales_of(batch, items, layout, room))
            backward(trellis[0], chain, endings[0], lengths, frames, scratch[0, 0], tally)
            _keep_posteriors(trellis[0], counts, arcs, items, layout, batch, results)
        elif counting:
            _follow_paths(by_state(as_integers(cells), layout.lanes), last_scores, items, batch, results)
        else:
            _keep_paths(borrowed(cells), ways_in, last_scores, given, items, layout, results)
    if len(counts) and len(batch.transitions) == 1:
        add_counts(counts, arcs.places, order, results.transition_gradients)
    keep_alive((cells, rows, ends, weights, counts, merges))


@kernel
def in_logs(workers: int, *arguments: object) -> None:
    """Best paths or their gradients, or with `summing` the posteriors and any gradients of one band.

    `ways_in`, which only paths can use, is each band's transitions, transposed.
    """
    on_threads(_in_logs, workers, arguments)


@inlined
def _keep_paths(
    cells: np.ndarray,
    ways_in: np.ndarray | None,
    endings: np.ndarray,
    lengths: tuple,
    items: np.ndarray,
    layout: Layout,
    results: Results,
) -> None:
    paths = borrowed(results.paths)
    for band in range(len(cells)):
        backtrack(
            cells, band, ways_in, endings[band], lengths, layout.tile, paths, starts_of(paths, items, band, layout)
        )
        for lane, item in enumerate(items):
            for frame in range(lengths[lane] if results.scores[item] > -inf else 0, paths.shape[2]):
                paths[item, band, frame] = -1


@inlined
def _follow_paths(origins: np.ndarray, endings: np.ndarray, items: np.ndarray, batch: Batch, results: Results) -> None:
    for lane, item in enumerate(items):
        length = batch.lengths[item] if results.scores[item] > -inf else 0
        if length:
            flows, scale = borrowed(results.occupancies)[item], batch.score_gradients[item]
            for band in range(len(origins)):
                last = best_ending(endings[band], lane)
                flows[band, length - 1, last] = 1
                row_of(results.final_gradients, item)[band, last] += scale
            merges = row_of(batch.merges, item)[:length]
            follow_origins(origins, lane, merges, scale, flows, row_of(results.transition_gradients, item))


@inlined
def _keep_posteriors(
    posteriors: Vectors,
    counts: np.ndarray,
    arcs: Arcs,
    items: np.ndarray,
    layout: Layout,
    batch: Batch,
    results: Results,
) -> None:
    """And any gradients. The counts for transitions that all items share go on adding up."""
    store_posteriors(posteriors, items, layout, batch.lengths[items[0]], results.occupancies)
    if len(counts):
        add_endings(items, batch, results)
        if len(batch.transitions) > 1:
            add_counts(counts, arcs.places, items, results.transition_gradients)


@inlined
def _scaled(
    worker: int,
    workers: int,
    batch: Batch,
    arcs: Arcs,
    order: np.ndarray,
    layout: Layout,
    all_results: Results,
    left: np.ndarray,
) -> None:
    states, width, dtype = batch.emissions.shape[3], len(layout.lanes), batch.emissions.dtype
    tiles, longest, counting = len(arcs.starts) - 1, max(batch.lengths[order[0]], 1), len(batch.score_gradients) > 0
    cells = np.empty((1, longest, tiles, len(layout.tile)), dtype)
    sums = np.empty((1 + counting, longest, tiles, len(layout.tile)), dtype)
    ends = np.empty((2, 1, tiles, len(layout.tile)), dtype)
    weights = np.empty((2, tiles, states, len(layout.weights)), dtype)
    counts = np.zeros((tiles * states * counting, len(layout.weights)))
    room, totals, results = np.empty((1, width), dtype), np.empty((1, width)), own_results(all_results, batch, worker)

    emissions = vectors(cells, layout.tile)[0]
    alphas, posteriors = vectors(sums, layout.tile)[0], vectors(sums, layout.tile)[-1]
    initial, final = vectors(ends, layout.tile)[0, 0], vectors(ends, layout.tile)[1, 0]
    matrix, transposed, shift = vectors(weights, layout.weights)[0], vectors(weights, layout.weights)[1], 0.0
    blocks, loaded = -(-len(order) // width), False
    for block in range(blocks):
        if not is_own(block, blocks, worker, workers):
            continue
        items = borrowed(order)[block * width : (block + 1) * width]
        if not loaded or len(batch.transitions) > 1:
            shift, loaded = _load_matrices(row_of(batch.transitions, items[0])[0], layout, borrowed(weights)), True
        given, lengths = _load(batch, items, layout, filled(initial[0], 0), cells, ends, room)
        scores, exact = scaled_forward(emissions, matrix, initial, final, lengths, given[0], alphas)
        if not exact or not -inf < shift < inf:
            left[block * width : (block + 1) * width] = True
            continue
        scores = where(lengths > 0, scores + widened(lengths - 1) * shift, -inf)
        _keep_scores(scores, items, layout, room, totals, results.scores)
        scaled_backward(emissions, transposed, alphas, lengths, given[0], posteriors, counting)
        if counting:
            tally = Tally(vectors(counts, layout.weights), scales_of(batch, items, layout, room))
            count_flows(emissions, matrix, alphas, given[0], tally)
        _keep_posteriors(posteriors, counts, arcs, items, layout, batch, results)
    if counting and len(batch.transitions) == 1:
        add_counts(counts, arcs.places, order, results.transition_gradients)
    keep_alive((cells, sums, ends, weights, counts))


@kernel
def scaled(workers: int, *arguments: object) -> None:
    """Sums over one band, with dense `arcs`. It marks as `left` the places in the order that it couldn't do exactly."""
    on_threads(_scaled, workers, arguments)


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
