"""Trials and their error rates. Files and figures are in `sbhmm.evaluation.report`."""

from sbhmm.evaluation.summary import ErrorRates, Summary, summarise
from sbhmm.evaluation.trials import LOWEST_SCORE, Condition, Trials, run_trials

__all__ = ["LOWEST_SCORE", "Condition", "ErrorRates", "Summary", "Trials", "run_trials", "summarise"]
