"""Statistics and updates, in plain torch."""

from sbhmm.estimation.posteriors import Alignment
from sbhmm.estimation.reestimation import CollectiveAdaptation, CollectiveReestimation, split_gaussians
from sbhmm.estimation.takes import Takes, batch_takes

__all__ = ["Alignment", "CollectiveAdaptation", "CollectiveReestimation", "Takes", "batch_takes", "split_gaussians"]
