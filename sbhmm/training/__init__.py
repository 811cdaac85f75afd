"""Training, run by Lightning."""

from sbhmm.training.monitor import Monitor
from sbhmm.training.pipeline import train
from sbhmm.training.recipe import Learning, Recipe
from sbhmm.training.reestimation import Reestimation

__all__ = ["Learning", "Monitor", "Recipe", "Reestimation", "train"]
