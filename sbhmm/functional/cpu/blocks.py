"""A block of sequences, one to a lane: into tiles from the caller's arrays, and out again."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem
from numpy import inf

from sbhmm.functional.cpu.arcs import Arcs, pack_lane
from sbhmm.functional.cpu.lanes import Vector, Vectors, borrowed, filled, maximum, vectors, where
from sbhmm.functional.cpu.runtime import inlined
from sbhmm.functional.cpu.tiles import load_tile, spread, store_tile, tile_sum


class Batch(NamedTuple):
    """`rows` is the batch size, or 1 where all items share a value."""

    emissions: np.ndarray  # batch, bands, frames, states
    transitions: np.ndarray  # rows, bands, states, states
    initial: np.ndarray  # rows, bands, states
    final: np.ndarray  # rows, bands, states
    merges: np.ndarray  # rows, frames
    lengths: np.ndarray  # batch
    score_gradients: np.ndarray  # batch


class Results(NamedTuple):
    """One that wasn't asked for is empty. A parameter that all items share has a row of gradients for each worker."""

    scores: np.ndarray  # batch
    paths: np.ndarray  # batch, bands, frames
    occupancies: np.ndarray  # batch, bands, frames, states
    transition_gradients: np.ndarray  # rows, bands, states, states
    final_gradients: np.ndarray  # rows, bands, states


class Layout(NamedTuple):
    """`tuple(range(width))` for the lanes of a block, of a tile, and of a tile's weights, which items may share."""

    lanes: tuple
    tile: tuple
    weights: tuple


@inlined
def row_of(values: np.ndarray, item: int) -> np.ndarray:
    return borrowed(values)[np.uint64(min(item, len(values) - 1))]


@inlined
def starts_of(values: np.ndarray, items: np.ndarray, band: int, layout: Layout) -> tuple:
    """Where each lane's band begins. The last item fills the lanes to spare."""
    starts, size = layout.lanes, values.size // len(values)
    for lane in range(len(layout.lanes)):
        item = min(items[min(lane, len(items) - 1)], len(values) - 1)
        starts = tuple_setitem(starts, lane, item * size + band * (size // values.shape[1]))
    return starts


@inlined
def own_results(results: Results, batch: Batch, worker: int) -> Results:
    moves, ends = results.transition_gradients, results.final_gradients
    moves = moves[worker : worker + 1] if len(batch.transitions) == 1 else moves
    ends = ends[worker : worker + 1] if len(batch.final) == 1 else ends
    return Results(results.scores, results.paths, results.occupancies, moves, ends)


@inlined
def _lengths_of(batch: Batch, items: np.ndarray, layout: Layout, room: np.ndarray) -> tuple[tuple, Vector]:
    lengths = layout.lanes
    for lane in range(len(lengths)):
        room[0, lane] = length = batch.lengths[items[min(lane, len(items) - 1)]]
        lengths = tuple_setitem(lengths, lane, length)
    return lengths, vectors(room, layout.lanes)[0]


@inlined
def scales_of(batch: Batch, items: np.ndarray, layout: Layout, room: np.ndarray) -> Vector:
    """The gradients of the scores, if there are any. The lanes to spare get 0."""
    for lane in range(len(layout.lanes)):
        room[0, lane] = batch.score_gradients[items[lane]] if lane < len(items) and len(batch.score_gradients) else 0
    return vectors(room, layout.lanes)[0]


@inlined
def _poisoned(poison: Vector, values: Vector) -> Vector:
    """0 turns to NaN in the lanes that hold NaN or +inf, which max would hide."""
    return poison + maximum(0.0, values) * 0


@inlined
def _load_emissions(
    values: np.ndarray, items: np.ndarray, layout: Layout, lengths: Vector, frames: int, into: Vectors
) -> Vector:
    """Fill `(bands, frames, tiles)`, with 0 past each length and -inf for spare states. It returns the poison."""
    states, size = values.shape[-1], len(layout.tile) // len(layout.lanes)
    poison = filled(into[0, 0, 0], 0)
    for band in range(len(into)):
        starts, time = starts_of(values, items, band, layout), filled(lengths, 0)
        for frame in range(frames):
            for tile in range(into.shape[2]):
                found = load_tile(
                    values, starts, frame * states + tile * size, states - tile * size, filled(poison, -inf)
                )
                found = where(lengths > time, found, 0.0)
                into[band, frame, tile] = found
                poison = _poisoned(poison, found)
            time += 1
    return tile_sum(poison, lengths)


@inlined
def _load_ends(values: np.ndarray, items: np.ndarray, layout: Layout, like: Vector, into: Vectors) -> Vector:
    """The same for initial or final weights, `(bands, tiles)`."""
    states, size, poison = values.shape[-1], len(layout.tile) // len(layout.lanes), filled(into[0, 0], 0)
    for band in range(len(into)):
        starts = starts_of(values, items, band, layout)
        for tile in range(into.shape[1]):
            into[band, tile] = load_tile(values, starts, tile * size, states - tile * size, filled(poison, -inf))
            poison = _poisoned(poison, into[band, tile])
    return tile_sum(poison, like)


@inlined
def load_weights(
    transitions: np.ndarray, places: np.ndarray, items: np.ndarray, layout: Layout, like: Vector, into: np.ndarray
) -> Vector:
    """Fill `(bands, slots, lanes of weights)`. It returns a tile of poison."""
    poison, weights = filled(like, 0), vectors(into, layout.weights)
    for band in range(len(into)):
        for lane in range(len(layout.weights) // places.shape[1]):
            matrix = row_of(transitions, items[min(lane, len(items) - 1)])[band]
            pack_lane(matrix, borrowed(places), lane, borrowed(into)[band])
        for slot in range(len(places)):
            poison = _poisoned(poison, spread(weights[band, slot], like))
    return poison


@inlined
def _store_posteriors(posteriors: Vectors, items: np.ndarray, layout: Layout, frames: int, into: np.ndarray) -> None:
    states, size = into.shape[-1], len(layout.tile) // len(layout.lanes)
    starts = starts_of(into, items, 0, layout)
    for frame in range(frames):
        for tile in range(posteriors.shape[1]):
            # Spare states spill into the next frame, which then overwrites them.
            offset = frame * states + tile * size
            store_tile(into, starts, offset, frames * states - offset, posteriors[frame, tile])
    for item in items:
        for frame in range(frames, into.shape[2]):
            for state in range(states):
                into[item, 0, frame, state] = 0


@inlined
def add_counts(counts: np.ndarray, places: np.ndarray, items: np.ndarray, into: np.ndarray) -> None:
    """Move one band's counts into the gradients of the transitions."""
    lanes = counts.shape[1] // places.shape[1]
    for lane in range(lanes):
        matrix = row_of(into, items[min(lane, len(items) - 1)])[0]
        for slot in range(len(counts)):
            for state in range(places.shape[1]):
                if places[slot, state] >= 0:
                    matrix[0, np.uint64(places[slot, state])] += counts[slot, state * lanes + lane]
                counts[slot, state * lanes + lane] = 0


@inlined
def _add_endings(items: np.ndarray, batch: Batch, results: Results) -> None:
    """The gradients of one band's final weights are its last posteriors."""
    for item in items:
        for state in range(batch.emissions.shape[3] if batch.lengths[item] else 0):
            ending = results.occupancies[item, 0, batch.lengths[item] - 1, state]
            row_of(results.final_gradients, item)[0, state] += batch.score_gradients[item] * ending


@inlined
def load_block(
    batch: Batch,
    items: np.ndarray,
    layout: Layout,
    poison: Vector,
    cells: np.ndarray,
    ends: np.ndarray,
    room: np.ndarray,
) -> tuple[tuple, Vector]:
    """The lengths as given, and in lanes. There an item with poison has none: it never ends, or sends flow back."""
    given, lengths = _lengths_of(batch, items, layout, room)
    emitted = _load_emissions(batch.emissions, items, layout, lengths, given[0], vectors(cells, layout.tile))
    poison = tile_sum(poison, lengths) + emitted
    for side, values in enumerate((borrowed(batch.initial), borrowed(batch.final))):
        poison += _load_ends(values, items, layout, lengths, vectors(ends, layout.tile)[side])
    vectors(room, layout.lanes)[0] = poison
    return given, where(poison == 0, lengths, 0.0)


@inlined
def keep_scores(
    scores: Vector, items: np.ndarray, layout: Layout, room: np.ndarray, totals: np.ndarray, into: np.ndarray
) -> None:
    """`room` holds the poison."""
    vectors(totals, layout.lanes)[0] = scores
    for lane in range(len(items)):
        into[items[lane]] = totals[0, lane] + room[0, lane]


@inlined
def keep_posteriors(
    posteriors: Vectors,
    counts: np.ndarray,
    arcs: Arcs,
    items: np.ndarray,
    layout: Layout,
    batch: Batch,
    results: Results,
) -> None:
    """And any gradients. The counts for transitions that all items share go on adding up."""
    _store_posteriors(posteriors, items, layout, batch.lengths[items[0]], results.occupancies)
    if len(counts):
        _add_endings(items, batch, results)
        if len(batch.transitions) > 1:
            add_counts(counts, arcs.places, items, results.transition_gradients)
