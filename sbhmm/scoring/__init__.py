"""From a model and features to scores."""

from sbhmm.scoring.cohort import cohort_mean
from sbhmm.scoring.verification import PhraseScorer

__all__ = ["PhraseScorer", "cohort_mean"]
