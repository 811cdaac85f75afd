"""The settings that say how models are estimated. A model keeps its own, to enrol newcomers by."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from sbhmm.errors import require

MAX_STATES = 1024
# For a word whose length decides.
_MOST_STATES = 256


@dataclass(frozen=True)
class Training:
    """The size of a unit's HMM, and the passes of each kind that train the seeds and then the speakers.

    With `states=None`, a word has a state for each `frames_per_state` of its usual length.
    A `relevance` above 0 makes the speakers' estimates MAP ones.
    `collective_seeds` keeps the states of bands that train apart in step, which merging their scores relies on.
    `folds` is for all that is chosen or learned on held-out enrolment takes.
    """

    states: int | None = 4
    frames_per_state: float = 4
    mixtures: int = 2
    covariance: Literal["diagonal", "full"] = "diagonal"
    collective: bool = True
    collective_seeds: bool = True
    variance_floor: float = 0.2
    relevance: float = 0
    variance_relevance: float = 30
    seed_kmeans: int = 6
    seed_baum_welch: int = 2
    kmeans: int = 2
    baum_welch: int = 4
    folds: int = 3

    def __post_init__(self) -> None:
        for name, count in {"states": self.states, "mixtures": self.mixtures}.items():
            require(count is None or 1 <= count <= MAX_STATES, f"training.{name} must be from 1 to {MAX_STATES}")
        require(1 <= self.frames_per_state <= 1000, "training.frames_per_state must be from 1 to 1000")
        require(0 <= self.relevance <= 1e6, "training.relevance must be from 0 to a million")
        require(0 < self.variance_relevance <= 1e6, "training.variance_relevance must be above 0, up to a million")
        require(
            self.covariance == "diagonal" or not self.relevance,
            "training.covariance=full can't go with MAP adaptation: use recipe=paper",
        )
        for name in ("seed_kmeans", "seed_baum_welch", "kmeans", "baum_welch"):
            require(getattr(self, name) >= 0, f"training.{name} can't be negative")
        require(self.kmeans + self.baum_welch, "training.kmeans and training.baum_welch can't both be 0")
        require(0 <= self.variance_floor <= 10, "training.variance_floor must be from 0 to 10")
        require(2 <= self.folds <= 100, "training.folds must be from 2 to 100")

    def state_counts(self, transcripts: Sequence[Sequence[str]], lengths: Sequence[int]) -> dict[str, int]:
        """For each word, in sorted order. In a take of several words, each is taken to last as long as the others."""
        durations = defaultdict(list)
        for transcript, frames in zip(transcripts, lengths, strict=True):
            for word in transcript:
                durations[word].append(frames / len(transcript))
        return {
            word: self.states or min(max(round(median(durations[word]) / self.frames_per_state), 1), _MOST_STATES)
            for word in sorted(durations)
        }
