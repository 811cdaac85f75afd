"""The kernel in logs, for given emissions. It takes items, longest first, and works through them a block at a time."""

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
    load_weights,
    own_results,
    row_of,
    scales_of,
    starts_of,
)
from sbhmm.functional.cpu.lanes import as_integers, borrowed, keep_alive, vectors
from sbhmm.functional.cpu.paths import backtrack, best_ending, follow_origins
from sbhmm.functional.cpu.recursion import Chain, Tally, backward, forward
from sbhmm.functional.cpu.runtime import inlined, kernel
from sbhmm.functional.cpu.tiles import by_state
from sbhmm.functional.cpu.workers import is_own, on_threads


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
        given, lengths = load_block(batch, items, layout, poison, cells, ends, room)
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
        keep_scores(scores, items, layout, room, totals, results.scores)

        if summing is not None:
            tally = Tally(vectors(counts, layout.tile), scales_of(batch, items, layout, room))
            backward(trellis[0], chain, endings[0], lengths, frames, scratch[0, 0], tally)
            keep_posteriors(trellis[0], counts, arcs, items, layout, batch, results)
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
