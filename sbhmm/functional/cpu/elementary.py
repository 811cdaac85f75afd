"""Branch-free exp, log and log-add on lanes, each series cut where it reaches the dtype's precision."""

import math

import numpy as np

from sbhmm.functional.cpu.lanes import (
    Vector,
    filled,
    is_single,
    low_bits_as_exponent,
    maximum,
    minimum,
    split_float,
    where,
)
from sbhmm.functional.cpu.runtime import inlined

_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(14)])
_ATANH_SERIES = np.array([2 / (2 * power + 1) for power in range(16)])
_LN2 = math.log(2)
_SQRT2 = math.sqrt(2)


@inlined
def _polynomial(x: Vector, coefficients: np.ndarray, terms: int) -> Vector:
    total = filled(x, coefficients[terms - 1])
    for power in range(terms - 2, -1, -1):
        total = total * x + coefficients[power]
    return total


@inlined
def exp(x: Vector) -> Vector:
    """e**x for x <= 0. It is 0 on underflow, and for NaN, which is what -inf - -inf needs."""
    # Adding `rounder` pushes the fraction out of the mantissa and leaves a biased exponent in its low bits.
    rounder, lowest = (1.5 * 2**23 + 127, -87.0) if is_single(x) else (1.5 * 2**52 + 1023, -708.0)
    rounded = x * (1 / _LN2) + rounder
    remainder = x - (rounded - rounder) * _LN2
    power = _polynomial(remainder, _EXP_SERIES, 7 if is_single(x) else 14) * low_bits_as_exponent(rounded)
    return where(x > lowest, power, 0.0)


@inlined
def _log_ratio(s: Vector, terms: int) -> Vector:
    """log((1 + s) / (1 - s))."""
    return s * _polynomial(s * s, _ATANH_SERIES, terms)


@inlined
def log(x: Vector) -> Vector:
    """The logarithm of a positive normal number. Of 0 it is finite."""
    mantissa, exponent = split_float(x * _SQRT2)
    mantissa *= 1 / _SQRT2
    return exponent * _LN2 + _log_ratio((mantissa - 1) / (mantissa + 1), 4 if is_single(x) else 10)


@inlined
def log_add(left: Vector, right: Vector) -> Vector:
    larger = maximum(left, right)
    ratio = exp(minimum(left, right) - larger)
    return larger + _log_ratio(ratio / (ratio + 2), 6 if is_single(left) else 16)
