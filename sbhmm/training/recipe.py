"""All the settings that make a model. The defaults are the verification paper's."""

from dataclasses import dataclass, field
from typing import Literal

from sbhmm.data import DIGITS, Lexicon, read_lexicon
from sbhmm.errors import require
from sbhmm.features import Analysis, Bands, FeatureSettings
from sbhmm.models import Scoring, Task


@dataclass(frozen=True)
class Training:
    """The size of a unit's HMM, and the passes of each kind that train the seeds and then the speakers.

    `folds` is for the choices made on held-out enrolment takes: a priori weights, and the search for bands.
    """

    states: int = 4
    mixtures: int = 2
    covariance: Literal["diagonal", "full"] = "diagonal"
    collective: bool = True
    variance_floor: float = 0.2
    seed_kmeans: int = 6
    seed_baum_welch: int = 2
    kmeans: int = 2
    baum_welch: int = 4
    folds: int = 3

    def __post_init__(self) -> None:
        for name in ("states", "mixtures"):
            require(1 <= getattr(self, name) <= 1024, f"training.{name} must be from 1 to 1024")
        for name in ("seed_kmeans", "seed_baum_welch", "kmeans", "baum_welch"):
            require(getattr(self, name) >= 0, f"training.{name} can't be negative")
        require(self.kmeans + self.baum_welch, "training.kmeans and training.baum_welch can't both be 0")
        require(0 <= self.variance_floor <= 10, "training.variance_floor must be from 0 to 10")
        require(2 <= self.folds <= 100, "training.folds must be from 2 to 100")


@dataclass(frozen=True)
class Recipe:
    """`lexicon` names a file, or else the digits' pronunciations serve. `vowels` has each vowel class's phones."""

    task: Task = "verify"
    recipe: str = "paper"
    features: Analysis = field(default_factory=Analysis)
    bands: Bands = field(default_factory=Bands)
    training: Training = field(default_factory=Training)
    scoring: Scoring = field(default_factory=Scoring)
    lexicon: str | None = None
    vowels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, f"seed must be from 0 to {2**32 - 1}, not {self.seed}")
        independent = self.task == "identify" and self.scoring.merge == "none" and not self.training.collective
        require(
            independent or not self.bands.search,
            "bands=search needs task=identify, with bands trained and decoded apart as in recipe=paper",
        )
        settings = self.feature_settings()
        self.scoring.require_suitable(self.task, len(settings.streams))
        require(
            self.training.collective or len(self.bands.systems) == 1,
            f"training.collective=false can't go with bands={self.bands.name}: MSBSA is trained collectively",
        )
        if "snr" in (self.scoring.weighting, self.scoring.cohort_alignment):
            for stream in settings.streams:
                problem = f"the band {stream} is too narrow for SNR weights: it has no filter"
                require(stream.filters(settings.centres_hz), problem)

    def feature_settings(self) -> FeatureSettings:
        return self.features.resolve(self.bands)

    def pronunciations(self) -> Lexicon:
        return read_lexicon(self.lexicon) if self.lexicon else DIGITS
