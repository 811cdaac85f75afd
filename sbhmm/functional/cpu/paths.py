"""The ways back along best paths. A block's paths step back together, since each step waits for the last."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic
from numpy import inf

from sbhmm.functional.cpu.lanes import Lanes, Vector, Vectors, as_integers, borrowed, filled, maximum, vectors, where
from sbhmm.functional.cpu.runtime import inlined
from sbhmm.functional.cpu.tiles import by_state, load_tile, numbered, tile_max

_INDEX = ir.IntType(64)


@intrinsic
def _put_each(_: Any, paths: types.Array, starts: types.UniTuple, frame: types.Integer, states: types.UniTuple) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> None:
        data = builder.gep(context.make_array(paths)(context, builder, values[0]).data, [values[2]])
        for start, state in zip(*(cgutils.unpack_tuple(builder, each) for each in values[1::2]), strict=True):
            builder.store(state, builder.gep(data, [start]))

    return types.none(paths, starts, types.int64, states), emit


@intrinsic
def _look_up_each(_: Any, origins: types.Array, states: types.UniTuple) -> Any:
    """`origins[states[lane], lane]` for each lane."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        data, found = context.make_array(origins)(context, builder, values[0]).data, []
        for lane, state in enumerate(cgutils.unpack_tuple(builder, values[1])):
            place = builder.add(builder.mul(state, _INDEX(states.count)), _INDEX(lane))
            found.append(context.cast(builder, builder.load(builder.gep(data, [place])), origins.dtype, types.int64))
        return cgutils.pack_array(builder, found)

    return states(origins, states), emit


@intrinsic
def _times(_: Any, states: types.UniTuple, factor: types.Integer) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        products = [builder.mul(state, values[1]) for state in cgutils.unpack_tuple(builder, values[0])]
        return cgutils.pack_array(builder, products)

    return states(states, types.int64), emit


@intrinsic
def _as_states(_: Any, numbers: Lanes) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        lanes = (builder.extract_element(values[0], _INDEX(lane)) for lane in range(numbers.width))
        return cgutils.pack_array(builder, [builder.fptosi(each, _INDEX) for each in lanes])

    return types.UniTuple(types.int64, numbers.width)(numbers), emit


@inlined
def best_ending(endings: np.ndarray, lane: int) -> int:
    """The first of the best states, in one lane of `(states, lanes)`."""
    best = 0
    for state in range(1, len(endings)):
        best = state if endings[state, lane] > endings[best, lane] else best
    return best


@inlined
def _best_sources(scores: Vectors, ways_in: np.ndarray, targets: tuple, like: Vector, size: int) -> tuple:
    """For each lane's target, the first state that is best to come from."""
    best, source = filled(scores[0], -inf), filled(scores[0], 0)
    starts, first = _times(targets, len(ways_in)), filled(like, 0)
    for tile in range(len(scores)):
        score = scores[tile] + load_tile(ways_in, starts, tile * size, len(ways_in) - tile * size, filled(best, -inf))
        source, best = where(score > best, first, source), maximum(score, best)
        first += size
    # Negated, the lowest of the tied sources is the highest.
    tied = where(best == tile_max(best, like), 0 - source - numbered(best, like), -inf)
    return _as_states(0 - tile_max(tied, like))


@inlined
def backtrack(
    cells: np.ndarray,
    band: int,
    ways_in: np.ndarray | None,
    endings: np.ndarray,
    lengths: tuple,
    tile_ids: tuple,
    paths: np.ndarray,
    starts: tuple,
) -> None:
    """Write one band's path for each lane, from its start in `paths`: each band has its own (eq. 9).

    The `lengths` don't rise, and each path runs on, meaninglessly, to the longest. `cells` holds each band's origins.
    Or else it holds their trellises, and `ways_in` their transitions, transposed: where there are many, finding one
    origin again costs less than keeping them all.
    """
    states, lane = _times(starts, 0), 0
    origins, trellis = by_state(as_integers(cells), starts)[band], vectors(cells, tile_ids)[band]
    for step in range(lengths[0]):
        frame = np.uint64(lengths[0] - 1 - step)
        while lane < len(lengths) and lengths[lane] + step == lengths[0]:
            states = tuple_setitem(states, lane, best_ending(endings, lane))
            lane += 1
        _put_each(paths, starts, frame, states)
        if ways_in is None:
            states = _look_up_each(origins[frame], states)
        elif frame:
            scores, like = trellis[frame - np.uint64(1)], vectors(endings, starts)[0]
            states = _best_sources(scores, borrowed(ways_in)[band], states, like, len(tile_ids) // len(starts))


@inlined
def follow_origins(
    origins: np.ndarray, lane: int, merges: np.ndarray, scale: float, flows: np.ndarray, counts: np.ndarray
) -> None:
    """Send the last frame's `flows`, `(bands, frames, states)`, back along one lane's best paths.

    They are then the score's derivatives, as a merge shares each flow among the bands. `counts` gains `scale` times
    the flow along each arc.
    """
    bands, _, states = flows.shape
    for frame in range(len(merges) - 1, -1, -1):
        if bands > 1 and merges[frame]:
            for state in range(states):
                total = 0.0
                for band in range(bands):
                    total += flows[band, frame, state]
                for band in range(bands):
                    flows[band, frame, state] = total / bands
        for band in range(bands if frame else 0):
            now, before, own = flows[band, frame], flows[band, frame - 1], origins[band, frame]
            for state in range(states):
                if now[state] > 0:
                    before[own[state, lane]] += now[state]
                    counts[band, own[state, lane], state] += scale * now[state]
