"""From a model and features to scores and alignments."""

from sbhmm.scoring.alignment import Segmentation, Segments, align, align_phones
from sbhmm.scoring.cohort import closest_models, cohort_mean
from sbhmm.scoring.judge import Judge
from sbhmm.scoring.losses import identification_loss, verification_loss
from sbhmm.scoring.scorer import LOWEST_SCORE, Scorer, require_scorable
from sbhmm.scoring.weighting import a_priori_weights, snr_weights

__all__ = [
    "LOWEST_SCORE",
    "Judge",
    "Scorer",
    "Segmentation",
    "Segments",
    "a_priori_weights",
    "align",
    "align_phones",
    "closest_models",
    "cohort_mean",
    "identification_loss",
    "require_scorable",
    "snr_weights",
    "verification_loss",
]
