from math import inf, nan

import numba
import numpy as np
import pytest

from sbhmm.functional.cpu.elementary import exp, log, log_add
from sbhmm.functional.cpu.lanes import vectors

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])
EXP, LOG, LOG_ADD = range(3)


@numba.njit
def _apply(left, right, results, lane_ids):
    x, y, out = vectors(left, lane_ids), vectors(right, lane_ids), vectors(results, lane_ids)
    for row in range(len(x)):
        out[EXP, row], out[LOG, row], out[LOG_ADD, row] = exp(x[row]), log(x[row]), log_add(x[row], y[row])


def on_lanes(function, dtype, left, right=None):
    left, right = (np.array(each, dtype).reshape(-1, 4) for each in (left, left if right is None else right))
    results = np.empty((3, *left.shape), dtype)
    _apply(left, right, results, (0, 1, 2, 3))
    return results[function].ravel()


def test_exp_is_as_exact_as_its_argument(dtype):
    limits = np.finfo(dtype)
    x = -np.geomspace(1e-10, -np.log(limits.tiny) - 1, 40_000).astype(dtype)
    errors = np.abs(on_lanes(EXP, dtype, x) / np.exp(x.astype(np.longdouble)) - 1)
    assert (errors < limits.eps * (3 - x)).all()


def test_exp_is_one_at_zero_and_zero_on_underflow(dtype):
    x = [0, -0.0, -750, -1e4, -1e30, np.finfo(dtype).min, -inf, nan]
    assert on_lanes(EXP, dtype, x).tolist() == [1, 1, 0, 0, 0, 0, 0, 0]


def test_log_is_exact_to_a_few_roundings(dtype):
    limits = np.finfo(dtype)
    x = np.r_[np.geomspace(float(limits.tiny), float(limits.max) / 2, 20_000), np.linspace(0.5, 8, 20_000)]
    x = x.astype(dtype)
    expected = np.log(x.astype(np.longdouble))
    np.testing.assert_allclose(on_lanes(LOG, dtype, x), expected, rtol=2 * limits.eps, atol=2 * limits.eps)
    assert np.isfinite(on_lanes(LOG, dtype, np.zeros(4))).all()


def test_log_add_is_exact_to_a_few_roundings(dtype):
    generator, eps = np.random.default_rng(0), np.finfo(dtype).eps
    left, right = (generator.standard_normal((2, 40_000)) * np.geomspace(1e-3, 1e4, 40_000)).astype(dtype)
    expected = np.logaddexp(left.astype(np.longdouble), right)
    np.testing.assert_allclose(on_lanes(LOG_ADD, dtype, left, right), expected, rtol=2 * eps, atol=2 * eps)


def test_log_zero_adds_nothing(dtype):
    assert on_lanes(LOG_ADD, dtype, [-inf, -inf, 3, 0], [-inf, -7, -inf, -inf]).tolist() == [-inf, -7, 3, 0]
