"""How often the right speaker comes first, or near it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sbhmm.errors import require
from sbhmm.metrics.intervals import FEWEST_SPEAKERS
from sbhmm.metrics.resampling import draw_speakers


@dataclass(frozen=True, eq=False)
class Identifications:
    """Each utterance's speaker, their rank from 1, and who was chosen. A tie counts against the right speaker."""

    spoken_by: NDArray[np.intp]
    ranks: NDArray[np.intp]
    chosen: NDArray[np.intp]
    speakers: int

    @classmethod
    def from_scores(cls, scores: ArrayLike, spoken_by: ArrayLike) -> Self:
        """`scores` has a row for each utterance and a column for each speaker, whom `spoken_by` numbers."""
        scores, spoken_by = np.asarray(scores, dtype=float), np.asarray(spoken_by)
        fits = scores.ndim == 2 and scores.size and spoken_by.shape == scores.shape[:1]
        require(fits, f"scores need a row for each of {spoken_by.size} utterances, got shape {scores.shape}")
        require(not np.isnan(scores).any(), "scores must not be NaN")
        is_own = spoken_by[:, None] == np.arange(scores.shape[1])
        require(is_own.any(1).all(), "spoken_by must number the columns of scores")
        ranks = (scores >= scores[is_own][:, None]).sum(1)
        best_other = np.where(is_own, -np.inf, np.maximum(scores, np.finfo(float).min)).argmax(1)
        return cls(spoken_by, ranks, np.where(ranks == 1, spoken_by, best_other), scores.shape[1])

    def accuracy(self, top: int = 1) -> float:
        return float((self.ranks <= top).mean())

    def confusions(self) -> NDArray[np.intp]:
        """Counts, with a row for who spoke and a column for who was chosen."""
        pairs = self.spoken_by * self.speakers + self.chosen
        return np.bincount(pairs, minlength=self.speakers**2).reshape(self.speakers, self.speakers)

    def bootstrap(self, resamples: int = 1000, seed: int = 0) -> NDArray[np.float64]:
        """The accuracy of each resample of the speakers tested. Systems tested on the same speakers are paired."""
        _, places, spoken = np.unique(self.spoken_by, return_inverse=True, return_counts=True)
        draws = draw_speakers(np.ones(len(spoken), bool), resamples, seed)
        return np.bincount(places, self.ranks == 1) @ draws / (spoken @ draws)

    def interval(self) -> tuple[float, float]:
        """A 95% percentile interval, or (0, 1) with too few speakers to resample."""
        if np.unique(self.spoken_by).size < FEWEST_SPEAKERS:
            return 0.0, 1.0
        low, high = np.percentile(self.bootstrap(), [2.5, 97.5])
        return float(low), float(high)
