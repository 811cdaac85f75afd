"""Trials and what they come to. Files and figures are in `sbhmm.evaluation.report`."""

from sbhmm.evaluation.summary import ErrorRates, Identification, Summary, Verification
from sbhmm.evaluation.trials import Condition, Trials, run_trials
from sbhmm.scoring import LOWEST_SCORE

__all__ = [
    "LOWEST_SCORE",
    "Condition",
    "ErrorRates",
    "Identification",
    "Summary",
    "Trials",
    "Verification",
    "run_trials",
]
