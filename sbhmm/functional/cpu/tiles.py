"""Several registers as one number: a tile has the lanes of a few neighbouring states, or frames, one after another.

Its registers don't depend on each other, which keeps the processor's pipelines full. With a single lane for each
state, the same code vectorises one sequence across its states.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic

from sbhmm.functional.cpu.lanes import Lanes, joined, lanes_view, larger, parts, shuffled
from sbhmm.functional.cpu.runtime import inlined

_INDEX = ir.IntType(64)
# x86 shuffles are quickest within 16 bytes.
_SHUFFLE_BITS = 128


def _data(context: Any, builder: ir.IRBuilder, array: types.Array, value: ir.Value) -> ir.Value:
    return context.make_array(array)(context, builder, value).data


def _places(context: Any, builder: ir.IRBuilder, given: Sequence[Any], values: Sequence[Any], count: int) -> list[Any]:
    """The addresses in an array, given first, of the first `count` indices in another, given second."""
    data, indices = (_data(context, builder, *each) for each in zip(given[:2], values[:2], strict=True))
    loaded = (builder.load(builder.gep(indices, [_INDEX(place)])) for place in range(count))
    return [builder.gep(data, [context.cast(builder, each, given[1].dtype, types.int64)]) for each in loaded]


@intrinsic
def untiled(_: Any, tiles: types.Array, like: Lanes) -> Any:
    """View the last axis of tiles as one of single states."""
    view = types.Array(like, tiles.ndim, "C", aligned=False)

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        source = context.make_array(tiles)(context, builder, values[0])
        *leading, last = cgutils.unpack_tuple(builder, source.shape)
        shape = [*leading, builder.mul(last, _INDEX(tiles.dtype.width // like.width))]
        return lanes_view(context, builder, view, source.data, shape)

    return view(tiles, like), emit


@intrinsic
def zero_tile(_: Any, like: Lanes, lane_ids: types.UniTuple) -> Any:
    tile = Lanes(like.element, lane_ids.count)
    return tile(like, lane_ids), lambda context, *_: ir.Constant(context.get_value_type(tile), None)


@intrinsic
def gathered(_: Any, values: types.Array, indices: types.Type, like: Lanes) -> Any:
    """A tile of the `values` at a row of indices. One index stands for the same in every place."""
    count = like.width // values.dtype.width

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> ir.Value:
        if isinstance(indices, types.Array):
            places = _places(context, builder, signature.args, arguments, count)
        else:
            index = context.cast(builder, arguments[1], indices, types.int64)
            places = [builder.gep(_data(context, builder, values, arguments[0]), [index])] * count
        return joined(builder, [builder.load(place, align=1) for place in places])

    return like(values, indices, like), emit


@intrinsic
def put_column(_: Any, values: types.Array, column: types.Integer, tile: Lanes) -> Any:
    """Put each part of a tile in a row of its own, from the first on, while there are rows."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        array = context.make_array(values)(context, builder, arguments[0])
        rows, columns = cgutils.unpack_tuple(builder, array.shape)
        for row, part in enumerate(parts(builder, arguments[2], values.dtype.width)):
            place = builder.add(builder.mul(columns, _INDEX(row)), arguments[1])
            with builder.if_then(builder.icmp_signed("<", _INDEX(row), rows), likely=True):
                builder.store(part, builder.gep(array.data, [place]), align=1)

    return types.none(values, types.int64, tile), emit


@intrinsic
def add_at(_: Any, values: types.Array, indices: types.Array, tile: Lanes) -> Any:
    """Add each part of a tile to the value at its index. Indices may repeat."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        pieces = parts(builder, arguments[2], values.dtype.width)
        for place, part in zip(_places(context, builder, signature.args, arguments, len(pieces)), pieces, strict=True):
            builder.store(builder.fadd(builder.load(place, align=1), part), place, align=1)

    return types.none(values, indices, tile), emit


@intrinsic
def as_bits(_: Any, indices: types.Type, like: Lanes, lanes: Lanes) -> Any:
    """A tile whose floats have the bits of a row of indices, or of one. They may be chosen among, but not added."""
    count, bits = like.width // lanes.width, ir.IntType(like.element.bitwidth)

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        if isinstance(indices, types.Array):
            data = builder.bitcast(_data(context, builder, indices, values[0]), ir.PointerType())
            row = builder.load(data, align=1, typ=ir.VectorType(ir.IntType(32), count))
        else:
            row = builder.bitcast(values[0], ir.VectorType(ir.IntType(32), 1))
        row = builder.zext(row, ir.VectorType(bits, row.type.count)) if bits.width > 32 else row
        spread = shuffled(builder, row, [lane * row.type.count // like.width for lane in range(like.width)])
        return builder.bitcast(spread, values[1].type)

    return like(indices, like, lanes), emit


@intrinsic
def spread(_: Any, values: Lanes, like: Lanes) -> Any:
    """A tile in which each of the `values` fills the lanes of one state."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        return shuffled(builder, arguments[0], [lane * values.width // like.width for lane in range(like.width)])

    return like(values, like), emit


@intrinsic
def numbered(_: Any, tile: Lanes, like: Lanes) -> Any:
    """A tile in which each state has its own place."""
    places = [float(lane // like.width) for lane in range(tile.width)]
    return tile(tile, like), lambda context, *_: ir.Constant(context.get_value_type(tile), places)


def _folding(combine: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Any:
    @intrinsic
    def fold(_: Any, tile: Lanes, like: Lanes) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
            vector = values[0]
            while vector.type.count > like.width:
                vector = combine(builder, *parts(builder, vector, vector.type.count // 2))
            return vector

        return like(tile, like), emit

    return fold


# Over a tile's states, in each lane.
tile_max, tile_sum = _folding(larger), _folding(ir.IRBuilder.fadd)


def _transposed(builder: ir.IRBuilder, rows: Sequence[ir.Value], bits: int) -> list[ir.Value]:
    """The columns of a matrix of vectors, by transposing squares of 16 bytes side by side."""
    side, width = _SHUFFLE_BITS // bits, rows[0].type.count
    if min(len(rows), width) < side:
        whole = joined(builder, rows)
        return [shuffled(builder, whole, range(column, whole.type.count, width)) for column in range(width)]
    zipped = [
        [first + half + lane // 2 + lane % 2 * len(rows) for first in range(0, len(rows), side) for lane in range(side)]
        for half in (0, side // 2)
    ]
    columns = []
    for pieces in zip(*(parts(builder, row, side) for row in rows), strict=True):
        lines = [joined(builder, pieces[place::side]) for place in range(side)]
        for _ in range(side.bit_length() - 1):
            pairs = zip(lines[: side // 2], lines[side // 2 :], strict=True)
            lines = [shuffled(builder, first, order, second) for first, second in pairs for order in zipped]
        columns += lines
    return columns


@intrinsic
def lane_sums(_: Any, tile: Lanes, like: Lanes) -> Any:
    """For each of a tile's states, the sum over its lanes, if `like` has only one for each state."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        states = parts(builder, values[0], tile.width // like.width)
        return reduce(builder.fadd, _transposed(builder, states, tile.element.bitwidth))

    return like(tile, like), emit


def _masked(builder: ir.IRBuilder, action: str, result: ir.Type, vector: ir.Type, *arguments: ir.Value) -> ir.Value:
    name = f"llvm.masked.{action}.v{vector.count}{vector.element.intrinsic_name}.p0"
    signature = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _first(builder: ir.IRBuilder, count: ir.Value, size: int) -> ir.Value:
    numbers = ir.Constant(ir.VectorType(ir.IntType(32), size), list(range(size)))
    counts = builder.bitcast(builder.trunc(count, ir.IntType(32)), ir.VectorType(ir.IntType(32), 1))
    return builder.icmp_signed("<", numbers, shuffled(builder, counts, [0] * size))


@inlined
def lane_starts(lane_ids: tuple, first: int, step: int, further: int) -> tuple:
    """`first`, and `further` more that are `step` apart. The last fills the lanes to spare."""
    starts = lane_ids
    for lane in range(len(lane_ids)):
        starts = tuple_setitem(starts, lane, first + min(lane, further) * step)
    return starts


@intrinsic
def load_tile(_: Any, values: types.Array, starts: types.UniTuple, offset: Any, count: Any, padding: Lanes) -> Any:
    """A tile that has in each lane the values from that lane's start plus `offset`. Past `count` it has `padding`."""
    size = padding.width // starts.count

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        data = builder.gep(_data(context, builder, values, arguments[0]), [arguments[2]])
        places = [builder.gep(data, [start]) for start in cgutils.unpack_tuple(builder, arguments[1])]
        row, tile = parts(builder, arguments[4], size)[0], cgutils.alloca_once(builder, arguments[4].type)

        def keep(rows: list[ir.Value]) -> None:
            builder.store(joined(builder, _transposed(builder, rows, padding.element.bitwidth)), tile)

        with builder.if_else(builder.icmp_signed("<", arguments[3], _INDEX(size))) as (partly, wholly):
            with partly:
                options = ir.IntType(32)(1), _first(builder, arguments[3], size), row
                keep([_masked(builder, "load", row.type, row.type, place, *options) for place in places])
            with wholly:
                keep([builder.load(builder.bitcast(each, row.type.as_pointer()), align=1) for each in places])
        return builder.load(tile)

    return padding(values, starts, types.int64, types.int64, padding), emit


@intrinsic
def store_tile(_: Any, values: types.Array, starts: types.UniTuple, offset: Any, count: Any, tile: Lanes) -> Any:
    """The reverse of `load_tile`."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        data = builder.gep(_data(context, builder, values, arguments[0]), [arguments[2]])
        places = [builder.gep(data, [start]) for start in cgutils.unpack_tuple(builder, arguments[1])]
        rows = _transposed(builder, parts(builder, arguments[4], starts.count), tile.element.bitwidth)
        vector = rows[0].type
        with builder.if_else(builder.icmp_signed("<", arguments[3], _INDEX(vector.count))) as (partly, wholly):
            with partly:
                options = ir.IntType(32)(1), _first(builder, arguments[3], vector.count)
                for row, place in zip(rows, places, strict=True):
                    _masked(builder, "store", ir.VoidType(), vector, row, place, *options)
            with wholly:
                for row, place in zip(rows, places, strict=True):
                    builder.store(row, builder.bitcast(place, vector.as_pointer()), align=1)

    return types.none(values, starts, types.int64, types.int64, tile), emit


@intrinsic
def by_state(_: Any, array: types.Array, lane_ids: types.UniTuple) -> Any:
    """View plain numbers of `(..., tiles, lanes of a tile)` as `(..., states, lanes)`."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        source, width = context.make_array(array)(context, builder, values[0]), _INDEX(lane_ids.count)
        *leading, tiles, lanes = cgutils.unpack_tuple(builder, source.shape)
        return lanes_view(
            context, builder, array, source.data, [*leading, builder.udiv(builder.mul(tiles, lanes), width), width]
        )

    return array(array, lane_ids), emit
