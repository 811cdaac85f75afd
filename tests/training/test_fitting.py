"""Gaussian cues, whose right weights are known in closed form."""

import pytest
import torch
from scipy.stats import norm

from sbhmm.training.fitting import fit_log_odds, fit_quantile


def table(*columns):
    return torch.stack([torch.ones_like(columns[0]), *columns], 1)


def normal(count, seed):
    return torch.randn(count, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def test_log_odds_are_likelihood_ratios_whatever_the_classes_sizes():
    classes = [table(normal(40_000, 0)), table(normal(8000, 1) + 2), table(normal(20_000, 2) - 1)]
    # N(x; m, 1) / N(x; 0, 1) = exp(m x − m² / 2).
    assert fit_log_odds(classes).T.tolist() == [pytest.approx([-2, 2], abs=0.08), pytest.approx([-0.5, -1], abs=0.08)]


def test_a_quantile_follows_the_cue_that_moves_it_and_ignores_a_constant_one():
    cue = normal(40_000, 0)
    weights = fit_quantile(table(cue, torch.full_like(cue, 7)), 0.5 * cue + normal(40_000, 1), above=0.03)
    assert weights.tolist() == pytest.approx([norm.isf(0.03), 0.5, 0], abs=0.05)
