"""Transitions as the ways into each tile of states. Kernels visit no others."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import inf

from sbhmm.functional.cpu.runtime import inlined, kernel


class Arcs(NamedTuple):
    """Tile t has the slots from `starts[t]` to `starts[t + 1]`. A slot holds a way into each of the tile's states.

    Sources rise from slot to slot, so that a tie goes to the lower. Where every move is allowed, a slot has one
    source for all its states. `places` are in the flattened matrix, and -1 where a state has no more ways in.
    """

    starts: np.ndarray  # tiles + 1
    sources: np.ndarray  # slots, states in a tile
    places: np.ndarray  # slots, states in a tile


@kernel
def allowed_moves(transitions: np.ndarray) -> tuple[np.ndarray, int, bool]:
    """Those that any of `(rows, bands, states, states)` allows, the most into one state, and whether any goes back."""
    states = transitions.shape[-1]
    allowed, ways_in = np.zeros((states, states), np.bool_), np.zeros(states, np.int32)
    flags, matrices = allowed.reshape(-1), transitions.reshape(-1, states * states)
    for matrix in range(len(matrices)):
        for place in range(len(flags)):
            flags[place] |= matrices[matrix, place] != -inf
    returns = False
    for source in range(states):
        for target in range(states):
            ways_in[target] += allowed[source, target]
        for target in range(source):
            returns |= allowed[source, target]
    return allowed, int(ways_in.max()), returns


@kernel
def _listed(allowed: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    states = len(allowed)
    ways_in, starts = np.zeros(states, np.int32), np.zeros(-(-states // size) + 1, np.uint32)
    for source in range(states):
        for target in range(states):
            ways_in[target] += allowed[source, target]
    for tile in range(len(starts) - 1):
        starts[tile + 1] = starts[tile] + max(ways_in[tile * size : (tile + 1) * size].max(), 1)
    # Unsigned indices spare Numba its check for negative ones.
    sources, places = np.zeros((starts[-1], size), np.uint32), np.full((starts[-1], size), -1)
    for tile in range(len(starts) - 1):
        for place in range(min(size, states - tile * size)):
            slot, target = starts[tile], tile * size + place
            for source in range(states):
                if allowed[source, target]:
                    sources[slot, place], places[slot, place] = source, source * states + target
                    slot += 1
    return starts, sources, places


def sparse_arcs(allowed: np.ndarray, tile_size: int) -> Arcs:
    return Arcs(*_listed(allowed, tile_size))


@lru_cache(4)
def dense_arcs(states: int, tile_size: int) -> Arcs:
    starts, sources, places = _listed(np.ones((states, states), bool), tile_size)
    return Arcs(starts, sources[:, 0].copy(), places)


@inlined
def pack_lane(matrix: np.ndarray, places: np.ndarray, lane: int, packed: np.ndarray) -> None:
    """Fill one lane of `(slots, states in a tile × lanes)` from `places`, which run on past the first row."""
    lanes = packed.shape[1] // places.shape[1]
    for slot in range(len(places)):
        for state in range(places.shape[1]):
            place = places[slot, state]
            packed[slot, np.uint64(state * lanes + lane)] = matrix[0, np.uint64(place)] if place >= 0 else -inf
