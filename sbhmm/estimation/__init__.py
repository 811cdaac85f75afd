"""Statistics and updates, in plain torch."""

from sbhmm.estimation.posteriors import Alignment
from sbhmm.estimation.reestimation import CollectiveReestimation, split_gaussians
from sbhmm.estimation.takes import Takes, batch_takes

__all__ = ["Alignment", "CollectiveReestimation", "Takes", "batch_takes", "split_gaussians"]
