"""Statistics and updates, in plain torch."""

from sbhmm.estimation.examples import Examples, example_features
from sbhmm.estimation.passes import flat_start, run_passes, schedule, speaker_estimator
from sbhmm.estimation.posteriors import Alignment
from sbhmm.estimation.reestimation import CollectiveAdaptation, CollectiveReestimation, split_gaussians
from sbhmm.estimation.takes import Takes, batch_takes

__all__ = [
    "Alignment",
    "CollectiveAdaptation",
    "CollectiveReestimation",
    "Examples",
    "Takes",
    "batch_takes",
    "example_features",
    "flat_start",
    "run_passes",
    "schedule",
    "speaker_estimator",
    "split_gaussians",
]
