"""The papers' experiments, each a few lines over a `Lab` that does no work twice. Files are in `report`."""

from sbhmm.experiments.catalogue import EXPERIMENTS, Experiment, plan
from sbhmm.experiments.lab import Lab, Setup
from sbhmm.experiments.listening import CLEAN, Interference
from sbhmm.experiments.measures import Estimate, Measure
from sbhmm.experiments.results import Chart, Claim, Result

__all__ = [
    "CLEAN",
    "EXPERIMENTS",
    "Chart",
    "Claim",
    "Estimate",
    "Experiment",
    "Interference",
    "Lab",
    "Measure",
    "Result",
    "Setup",
    "plan",
]
