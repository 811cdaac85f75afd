"""The kernel on scaled probabilities, which takes the same batches as the one in logs."""

import numpy as np
from numpy import inf

from sbhmm.functional.cpu.arcs import Arcs
from sbhmm.functional.cpu.blocks import (
    Batch,
    Layout,
    Results,
    add_counts,
    keep_posteriors,
    keep_scores,
    load_block,
    own_results,
    row_of,
    scales_of,
)
from sbhmm.functional.cpu.elementary import exp
from sbhmm.functional.cpu.lanes import any_lane, borrowed, filled, keep_alive, vectors, where, widened
from sbhmm.functional.cpu.products import count_flows, scaled_backward, scaled_forward
from sbhmm.functional.cpu.recursion import Tally
from sbhmm.functional.cpu.runtime import inlined, kernel
from sbhmm.functional.cpu.workers import is_own, on_threads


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
    matrix, transposed = vectors(weights, layout.weights)[0], vectors(weights, layout.weights)[1]
    peaks = np.empty((1, width))
    blocks, loaded = -(-len(order) // width), False
    for block in range(blocks):
        if not is_own(block, blocks, worker, workers):
            continue
        items = borrowed(order)[block * width : (block + 1) * width]
        if not loaded or len(batch.transitions) > 1:
            _load_matrices(batch.transitions, items, layout, borrowed(weights), borrowed(peaks)[0])
        shift, loaded = vectors(peaks, layout.lanes)[0], True
        given, lengths = load_block(batch, items, layout, filled(initial[0], 0), cells, ends, room)
        scores, exact = scaled_forward(emissions, matrix, initial, final, lengths, given[0], alphas)
        if not exact or any_lane(shift * 0 != 0):  # Only a finite shift gives 0.
            left[block * width : (block + 1) * width] = True
            continue
        scores = where(lengths > 0, scores + widened(lengths - 1) * shift, -inf)
        keep_scores(scores, items, layout, room, totals, results.scores)
        scaled_backward(emissions, transposed, alphas, lengths, given[0], posteriors, counting)
        if counting:
            tally = Tally(vectors(counts, layout.weights), scales_of(batch, items, layout, room))
            count_flows(emissions, matrix, alphas, given[0], tally)
        keep_posteriors(posteriors, counts, arcs, items, layout, batch, results)
    if counting and len(batch.transitions) == 1:
        add_counts(counts, arcs.places, order, results.transition_gradients)
    keep_alive((cells, sums, ends, weights, counts, peaks))


@kernel
def scaled(workers: int, *arguments: object) -> None:
    """Sums over one band, with dense `arcs`. It marks as `left` the places in the order that it couldn't do exactly."""
    on_threads(_scaled, workers, arguments)


@inlined
def _load_matrices(
    transitions: np.ndarray, items: np.ndarray, layout: Layout, into: np.ndarray, peaks: np.ndarray
) -> None:
    """Probabilities over the highest, and their transpose. Its log goes in `peaks`, where any NaN does too."""
    states, size = transitions.shape[-1], len(layout.tile) // len(layout.lanes)
    lanes, matrices = len(layout.weights) // size, vectors(into, layout.weights)
    for lane in range(lanes):
        own, peak = row_of(transitions, items[min(lane, len(items) - 1)])[0], -inf
        for source in range(states):
            for target in range(states):
                weight = own[source, target]
                peak = weight if weight > peak or weight != weight else peak
        peaks[lane:] = peak
        for tile in range(into.shape[1]):
            for state in range(states):
                for place in range(size):
                    other, real = np.uint64(min(tile * size + place, states - 1)), tile * size + place < states
                    into[0, tile, state, place * lanes + lane] = own[state, other] - peak if real else 0
                    into[1, tile, state, place * lanes + lane] = own[other, state] - peak
    for side in range(2):
        for tile in range(into.shape[1]):
            for state in range(states):
                matrices[side, tile, state] = exp(matrices[side, tile, state])
