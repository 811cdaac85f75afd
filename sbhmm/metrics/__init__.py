"""Error rates, detection costs and confidence intervals. Rates are fractions; figures are in `sbhmm.metrics.plots`."""

from sbhmm.metrics.costs import COSTS, DetectionCost
from sbhmm.metrics.curve import DetectionCurve
from sbhmm.metrics.decisions import Decisions
from sbhmm.metrics.identification import Identifications
from sbhmm.metrics.intervals import binomial_interval, bootstrap_interval
from sbhmm.metrics.resampling import bootstrap_eers

__all__ = [
    "COSTS",
    "Decisions",
    "DetectionCost",
    "DetectionCurve",
    "Identifications",
    "binomial_interval",
    "bootstrap_eers",
    "bootstrap_interval",
]
