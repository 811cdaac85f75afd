"""A SIMD register as a Numba number, so that kernels read as scalar code and always vectorise.

Left to itself, LLVM runs a loop over twenty speakers mostly in its scalar remainder. A `Lanes` value is an LLVM
vector instead, which it maps to AVX-512, AVX2 or NEON registers. Plain numbers broadcast, as do lanes over a
tile of several states, and -inf and NaN keep their IEEE meaning.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numba.np.arrayobj import populate_array

_REGISTER_BYTES = 64 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 32

# For annotations only: a value with one number in each lane, and an array of them.
Vector = Any
Vectors = Any


class Lanes(types.Type):
    def __init__(self, element: types.Type, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"{element}x{width}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), lanes.width))


def register_width(item_bytes: int) -> int:
    return _REGISTER_BYTES // item_bytes


def lanes_view(context: Any, builder: ir.IRBuilder, view: types.Array, data: ir.Value, shape: list[ir.Value]) -> Any:
    """A contiguous array that owns nothing, and so costs no counting of references."""
    array, element = context.make_array(view)(context, builder), context.get_data_type(view.dtype)
    strides = [shape[0].type(context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def _viewing(array: types.Array, view: types.Array, *others: types.Type) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        source = context.make_array(array)(context, builder, arguments[0])
        return lanes_view(context, builder, view, source.data, cgutils.unpack_tuple(builder, source.shape)[: view.ndim])

    return (view(array, *others), emit) if array.layout == "C" else None


@intrinsic
def vectors(_: Any, array: types.Array, lane_ids: types.UniTuple) -> Any:
    """View a contiguous array's last axis as lanes. The caller keeps the array alive.

    `lane_ids` is `tuple(range(width))`: a tuple's length is part of its type, so it is known when compiling.
    """
    return _viewing(
        array, types.Array(Lanes(array.dtype, lane_ids.count), array.ndim - 1, "C", aligned=False), lane_ids
    )


@intrinsic
def borrowed(_: Any, array: types.Array) -> Any:
    """The same array, which the caller keeps alive. Numba would count a reference, atomically, for each row taken."""
    return _viewing(array, array)


@intrinsic
def as_integers(_: Any, array: types.Array) -> Any:
    """Borrowed, with its floats' bits read as unsigned integers."""
    return _viewing(array, array.copy(dtype=types.Integer.from_bitwidth(array.dtype.bitwidth, signed=False)))


@intrinsic
def keep_alive(_: Any, arrays: types.BaseTuple) -> Any:
    """Numba frees an array after its last use, and a view's use doesn't count."""
    return types.none(arrays), lambda *_: None


def shuffled(builder: ir.IRBuilder, vector: ir.Value, order: Sequence[int], second: ir.Value | None = None) -> ir.Value:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(vector, second or vector, indices)


def joined(builder: ir.IRBuilder, pieces: Sequence[ir.Value]) -> ir.Value:
    if len(pieces) == 1:
        return pieces[0]
    first, second = joined(builder, pieces[: len(pieces) // 2]), joined(builder, pieces[len(pieces) // 2 :])
    return shuffled(builder, first, range(2 * first.type.count), second)


def parts(builder: ir.IRBuilder, whole: ir.Value, width: int) -> list[ir.Value]:
    return [shuffled(builder, whole, range(first, first + width)) for first in range(0, whole.type.count, width)]


def larger(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _broadcast(context: Any, builder: ir.IRBuilder, value: ir.Value, given: types.Type, lanes: Lanes) -> ir.Value:
    if not isinstance(given, Lanes):
        blank = ir.Constant(context.get_value_type(Lanes(lanes.element, 1)), None)
        value = builder.insert_element(blank, context.cast(builder, value, given, lanes.element), ir.IntType(32)(0))
    return shuffled(builder, value, [lane % value.type.count for lane in range(lanes.width)])


def _lanewise(emit: Callable[..., ir.Value], operands: tuple[types.Type, ...], element: Any = None) -> Any:
    """An intrinsic's signature and code, given `emit(builder, *vectors)` and any change of element type."""
    given = [operand for operand in operands if isinstance(operand, Lanes)]
    lanes = Lanes(given[-1].element, max(each.width for each in given))

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        pairs = zip(values, operands, strict=True)
        return emit(builder, *(_broadcast(context, builder, value, given, lanes) for value, given in pairs))

    return Lanes(element or lanes.element, lanes.width)(*operands), generate


def _define_operators(symbols: list[Any], emit: Callable[..., ir.Value], element: Any = None) -> None:
    @intrinsic
    def operation(_: Any, left: types.Type, right: types.Type) -> Any:
        return _lanewise(emit, (left, right), element)

    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: operation(left, right)
        return None

    for symbol in symbols:
        overload(symbol, strict=False, jit_options={"forceinline": True})(implement)


_FUSED = ["contract"]
_define_operators([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define_operators([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define_operators([operator.mul, operator.imul], lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define_operators([operator.truediv], lambda builder, a, b: builder.fdiv(a, b))
_define_operators([operator.gt], lambda builder, a, b: builder.fcmp_ordered(">", a, b), types.boolean)
_define_operators([operator.eq], lambda builder, a, b: builder.fcmp_ordered("==", a, b), types.boolean)
_define_operators([operator.ne], lambda builder, a, b: builder.fcmp_unordered("!=", a, b), types.boolean)


@intrinsic
def filled(_: Any, like: Lanes, number: types.Type) -> Any:
    return _lanewise(lambda builder, like, number: number, (like, number))


@intrinsic
def where(_: Any, mask: Lanes, chosen: Lanes, otherwise: types.Type) -> Any:
    signature, broadcast = _lanewise(lambda builder, *vectors: vectors, (mask, chosen, otherwise))

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        # A register at a time, as LLVM is slow to repeat a mask over a tile.
        sides = (parts(builder, each, mask.width) for each in broadcast(context, builder, _, values)[1:])
        if mask.width == 1:
            flag = builder.extract_element(values[0], ir.IntType(32)(0))
            return builder.select(flag, *(joined(builder, side) for side in sides))
        return joined(builder, [builder.select(values[0], *pair) for pair in zip(*sides, strict=True)])

    return signature, emit


@intrinsic
def maximum(_: Any, left: types.Type, right: types.Type) -> Any:
    """The larger in each lane; `right` where either is NaN."""
    return _lanewise(larger, (left, right))


@intrinsic
def minimum(_: Any, left: types.Type, right: types.Type) -> Any:
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), (left, right))


def polynomial(series: Sequence[float], reach: tuple[float, float], single_terms: int) -> Any:
    """A power series on lanes. For float32 it is cut to `single_terms`, as a Chebyshev series over `reach`.

    It is written out term by term, since LLVM would leave a loop over the coefficients rolled.
    """

    def shortened() -> list[float]:
        tail = np.polynomial.Polynomial(series[1:]).convert(reach, np.polynomial.Chebyshev).truncate(single_terms - 1)
        return [series[0], *tail.convert(kind=np.polynomial.Polynomial).coef.tolist()]

    @intrinsic
    def evaluate(_: Any, value: Lanes) -> Any:
        def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
            used = shortened() if value.element == types.float32 else series
            *terms, total = (ir.Constant(vector.type, [each] * value.width) for each in used)
            for term in reversed(terms):
                total = builder.fadd(builder.fmul(total, vector, flags=_FUSED), term, flags=_FUSED)
            return total

        return _lanewise(emit, (value,))

    return evaluate


@intrinsic
def square_root(_: Any, value: Lanes) -> Any:
    def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        name, signature = (
            f"llvm.sqrt.v{value.width}f{value.element.bitwidth}",
            ir.FunctionType(vector.type, [vector.type]),
        )
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector])

    return _lanewise(emit, (value,))


@intrinsic
def widened(_: Any, value: Lanes) -> Any:
    """As float64, for sums over many frames."""
    doubles = ir.VectorType(ir.DoubleType(), value.width)
    return _lanewise(lambda builder, vector: builder.fpext(vector, doubles), (value,), types.float64)


@intrinsic
def any_lane(_: Any, mask: Lanes) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        bits = builder.bitcast(arguments[0], ir.IntType(mask.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


@intrinsic
def is_single(_: Any, value: Lanes) -> Any:
    """Whether the lanes are float32. A constant, so branches on it cost nothing."""
    return types.boolean(value), lambda *_: ir.IntType(1)(value.element == types.float32)


@intrinsic
def low_bits_as_exponent(_: Any, value: Lanes) -> Any:
    """The float whose exponent field is the low bits of `value`'s mantissa."""
    info = np.finfo(value.element.name)
    integers = ir.VectorType(ir.IntType(info.bits), value.width)
    places = ir.Constant(integers, [int(info.nmant)] * value.width)

    def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        return builder.bitcast(builder.shl(builder.bitcast(vector, integers), places), vector.type)

    return _lanewise(emit, (value,))


@intrinsic
def split_float(_: Any, value: Lanes) -> Any:
    """A positive normal float as (m, e), where it equals m * 2**e and 1 <= m < 2."""
    info = np.finfo(value.element.name)
    bias = int(info.maxexp) - 1

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> ir.Value:
        floats, integers = arguments[0].type, ir.VectorType(ir.IntType(info.bits), value.width)
        places, biases, fraction, one = (
            ir.Constant(integers, [int(number)] * value.width)
            for number in (info.nmant, bias, (1 << info.nmant) - 1, bias << info.nmant)
        )
        bits = builder.bitcast(arguments[0], integers)
        mantissa = builder.bitcast(builder.or_(builder.and_(bits, fraction), one), floats)
        exponent = builder.sitofp(builder.sub(builder.lshr(bits, places), biases), floats)
        return context.make_tuple(builder, signature.return_type, [mantissa, exponent])

    return types.UniTuple(value, 2)(value), emit
