"""All the settings that make a model. The defaults are the verification paper's."""

from dataclasses import dataclass, field

from sbhmm.data import DIGITS, Lexicon, read_lexicon
from sbhmm.errors import require
from sbhmm.features import Analysis, Bands, FeatureSettings
from sbhmm.models import Scoring, Task, Training, WeightKind


@dataclass(frozen=True)
class Learning:
    """How recombination weights are learned, from at most `utterances` noisy copies of held-out takes."""

    kind: WeightKind = "network"
    utterances: int = 2000
    epochs: int = 3
    learning_rate: float = 0.02

    def __post_init__(self) -> None:
        require(self.utterances >= 1 and self.epochs >= 1, "weights.utterances and weights.epochs must be 1 or more")
        require(0 < self.learning_rate <= 1, "weights.learning_rate must be above 0 and at most 1")


@dataclass(frozen=True)
class Recipe:
    """`lexicon` names a file, or else the digits' pronunciations serve.

    `vowels` has the phones of each class that an identifier models apart. With none, it needs no text.
    """

    task: Task = "verify"
    recipe: str = "paper"
    features: Analysis = field(default_factory=Analysis)
    bands: Bands = field(default_factory=Bands)
    training: Training = field(default_factory=Training)
    scoring: Scoring = field(default_factory=Scoring)
    weights: Learning = field(default_factory=Learning)
    calibrate: bool = False
    phones: bool = False
    lexicon: str | None = None
    vowels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, f"seed must be from 0 to {2**32 - 1}, not {self.seed}")
        identifying, training = self.task == "identify", self.training
        by_band = identifying and self.scoring.merge == "none" and not training.collective
        require(
            by_band or not self.bands.search,
            "bands=search needs bands that are trained and decoded apart: use task=identify recipe=paper",
        )
        settings = self.feature_settings()
        self.scoring.require_suitable(self.task, len(settings.streams))
        if self.scoring.weighting in ("snr", "learned") or self.scoring.cohort_alignment == "snr":
            settings.band_averages()  # It refuses a band with no filter.
        require(
            training.collective or len(self.bands.systems) == 1,
            f"training.collective=false can't go with bands={self.bands.name}: MSBSA is trained collectively",
        )
        require(training.states or not identifying, "task=identify needs a number for training.states")
        for option, clashes in {
            "features.kind=lpcc": self.features.kind == "lpcc",
            "training.collective=false": not training.collective,
            "training.covariance=full": training.covariance == "full",
        }.items():
            problem = f"{option} can't go with noise compensation: use recipe=paper, or scoring.compensation=false"
            require(not (clashes and self.scoring.compensation), problem)

    def feature_settings(self) -> FeatureSettings:
        return self.features.resolve(self.bands)

    def pronunciations(self) -> Lexicon:
        return read_lexicon(self.lexicon) if self.lexicon else DIGITS
