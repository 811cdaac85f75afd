"""Training, run by Lightning."""

from sbhmm.training.pipeline import train
from sbhmm.training.recipe import Recipe, Training
from sbhmm.training.reestimation import Monitor, Reestimation

__all__ = ["Monitor", "Recipe", "Reestimation", "Training", "train"]
