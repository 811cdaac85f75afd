"""The verification paper's training: a seed for each word from everybody, then every speaker's model from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from lightning.pytorch.loggers import TensorBoardLogger

from sbhmm.data import Utterance
from sbhmm.errors import require
from sbhmm.estimation import Alignment, CollectiveReestimation, batch_takes, scatter_components
from sbhmm.features import FeatureSettings, FrontEnd
from sbhmm.models import Bank, Description, Origin, Scoring, SpeakerModel
from sbhmm.training.corpus import read_training_set
from sbhmm.training.reestimation import Reestimation, fit


@dataclass(frozen=True)
class Training:
    """The size of a word's HMM, and the passes of each kind that train the seeds and then the speakers."""

    states: int = 4
    mixtures: int = 2
    variance_floor: float = 0.2
    seed_kmeans: int = 6
    seed_baum_welch: int = 2
    kmeans: int = 2
    baum_welch: int = 4

    def __post_init__(self) -> None:
        for name in ("states", "mixtures"):
            require(1 <= getattr(self, name) <= 1024, f"training.{name} must be from 1 to 1024")
        for name in ("seed_kmeans", "seed_baum_welch", "kmeans", "baum_welch"):
            require(getattr(self, name) >= 0, f"training.{name} can't be negative")
        require(self.kmeans + self.baum_welch, "training.kmeans and training.baum_welch can't both be 0")
        require(0 <= self.variance_floor <= 10, "training.variance_floor must be from 0 to 10")


def _schedule(kmeans: int, baum_welch: int) -> list[Alignment]:
    return ["hard" if epoch < kmeans else "soft" for epoch in range(kmeans + baum_welch)]


def train(
    utterances: Sequence[Utterance],
    features: FeatureSettings,
    training: Training = Training(),
    scoring: Scoring = Scoring(),
    origin: Origin = Origin(),
    seed: int = 0,
    log_dir: Path | None = None,
    progress: bool = False,
) -> SpeakerModel:
    """Train every speaker's every word at once. `background` rows help only the seeds; `test` rows are not opened."""
    takes, take_features, fingerprints = read_training_set(utterances, FrontEnd(features))
    enrolment = [index for index, take in enumerate(takes) if take.split == "enroll"]
    speakers = _numbered([takes[index].speaker for index in enrolment])
    units = _numbered([word for take in takes for word in take.text.split()])
    transcripts = [[units[word] for word in take.text.split()] for take in takes]
    exponents = [stream.training_exponent for stream in features.streams]
    logger = TensorBoardLogger(log_dir, name="", default_hp_metric=False) if log_dir else None

    everybody = torch.ones(1, len(units), dtype=torch.bool)
    seeds = Bank(everybody, torch.full((len(units),), training.states), training.mixtures, features.stream_sizes)
    estimator = CollectiveReestimation(seeds, exponents, training.variance_floor)
    batches = batch_takes(seeds, take_features, [0] * len(takes), transcripts)
    for batch in batches:
        estimator(batch, "flat")
    estimator.step()
    scatter_components(seeds, torch.Generator().manual_seed(seed))
    schedule = _schedule(training.seed_kmeans, training.seed_baum_welch)
    fit(Reestimation("seeds", estimator, schedule), batches, logger, progress)

    spoken_by = [speakers[takes[index].speaker] for index in enrolment]
    transcripts = [transcripts[index] for index in enrolment]
    enrolled = torch.zeros(len(speakers), len(units), dtype=torch.bool)
    for speaker, transcript in zip(spoken_by, transcripts, strict=True):
        enrolled.numpy()[speaker, transcript] = True
    bank = seeds.seed(enrolled)
    estimator = CollectiveReestimation(bank, exponents, training.variance_floor)
    batches = batch_takes(bank, [take_features[index] for index in enrolment], spoken_by, transcripts)
    fit(Reestimation("speakers", estimator, _schedule(training.kmeans, training.baum_welch)), batches, logger, progress)

    origin = replace(origin, training=asdict(training) | {"seed": seed}, takes=fingerprints)
    return SpeakerModel(Description(tuple(speakers), tuple(units), features, scoring, origin), seeds, bank)


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(sorted(set(names)))}
