"""Statistics and updates, in plain torch."""

from sbhmm.estimation.reestimation import Alignment, CollectiveReestimation, scatter_components
from sbhmm.estimation.takes import Takes, batch_takes

__all__ = ["Alignment", "CollectiveReestimation", "Takes", "batch_takes", "scatter_components"]
