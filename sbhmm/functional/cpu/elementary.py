"""Branch-free exp, log and log-add on lanes, each series cut where it reaches the dtype's precision."""

import math

from sbhmm.functional.cpu.lanes import (
    Vector,
    is_single,
    low_bits_as_exponent,
    maximum,
    minimum,
    polynomial,
    split_float,
    where,
)
from sbhmm.functional.cpu.runtime import inlined

_LN2 = math.log(2)
_SQRT2 = math.sqrt(2)
_exp_series = polynomial([1 / math.factorial(power) for power in range(14)], (-_LN2 / 2, _LN2 / 2), single_terms=6)
# log((1 + s) / (1 - s)) / s as a series in s², for |s| up to 0.18 and up to 1/3.
_ATANH_TERMS = [2 / (2 * power + 1) for power in range(16)]
_narrow_log_ratio = polynomial(_ATANH_TERMS[:10], (0, 0.03), single_terms=4)
_wide_log_ratio = polynomial(_ATANH_TERMS, (0, 1 / 9), single_terms=5)


@inlined
def exp(x: Vector) -> Vector:
    """e**x for x <= 0. It is 0 on underflow, and for NaN, which is what -inf - -inf needs."""
    # Adding `rounder` pushes the fraction out of the mantissa and leaves a biased exponent in its low bits.
    rounder, lowest = (1.5 * 2**23 + 127, -127 * _LN2) if is_single(x) else (1.5 * 2**52 + 1023, -1023 * _LN2)
    x = maximum(x, lowest)
    rounded = x * (1 / _LN2) + rounder
    return _exp_series(x - (rounded - rounder) * _LN2) * low_bits_as_exponent(rounded)


@inlined
def log(x: Vector) -> Vector:
    """The logarithm of a positive normal number. Of 0 it is finite."""
    mantissa, exponent = split_float(x)
    high = mantissa > _SQRT2
    mantissa, exponent = where(high, mantissa * 0.5, mantissa), where(high, exponent + 1, exponent)
    s = (mantissa - 1) / (mantissa + 1)
    return exponent * _LN2 + s * _narrow_log_ratio(s * s)


@inlined
def log_add(left: Vector, right: Vector) -> Vector:
    larger = maximum(left, right)
    ratio = exp(minimum(left, right) - larger)
    s = ratio / (ratio + 2)
    return larger + s * _wide_log_ratio(s * s)
