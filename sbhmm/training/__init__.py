"""Training, run by Lightning."""

from sbhmm.training.recipe import Training, train
from sbhmm.training.reestimation import Reestimation

__all__ = ["Reestimation", "Training", "train"]
