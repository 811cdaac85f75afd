"""The tests that accuracy is reported on, and the default recipe's target in each. Tune nothing on them."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from altered_audio import Resampled, Untrimmed
from data_folder import data_folder

from sbhmm.audio import Noise
from sbhmm.data import Source, Split, Utterance, read_manifest
from sbhmm.evaluation import Condition
from sbhmm.models import Task

SNR_DB = 10.0
SIX_NOISES = ("burst", "fwn1", "fwn4", "pink", "white", "real")
MEAN_OF_SIX = "mean of 6"


def condition(name: str) -> Condition:
    if name == "real":
        return Condition(Noise("files", path=data_folder() / "noise"), SNR_DB)
    noise = Noise("none" if name == "clean" else name)
    return Condition(noise, SNR_DB if noise.has_snr else None)


@dataclass(frozen=True)
class Protocol:
    """`columns` names conditions, and perhaps `MEAN_OF_SIX`. `targets` has a percentage for some of them.

    Verification is judged by the EER with strangers where the corpus has some, and identification by accuracy.
    """

    title: str
    corpus: str
    columns: tuple[str, ...] = ("clean",)
    targets: Mapping[str, float] = field(default_factory=dict)
    task: Task = "verify"
    enrolment_takes: int | None = None
    alterations: Mapping[Split, Callable[[Source], Source]] = field(default_factory=dict)

    @property
    def manifest(self) -> Path:
        return data_folder() / self.corpus / "manifest.csv"

    def utterances(self) -> list[Utterance]:
        """Where `enrolment_takes` is set, each speaker enrols a word with the first so many in the manifest."""
        chosen, enrolled = [], Counter[tuple[str, str]]()
        for each in read_manifest(self.manifest):
            if each.split == "enroll" and self.enrolment_takes:
                enrolled[each.speaker, each.text] += 1
                if enrolled[each.speaker, each.text] > self.enrolment_takes:
                    continue
            alter = self.alterations.get(each.split)
            chosen.append(replace(each, source=alter(each.source)) if alter else each)
        return chosen

    def conditions(self) -> dict[str, Condition]:
        return {name: condition(name) for name in self.columns if name != MEAN_OF_SIX}

    def in_columns(self, figures: Mapping[str, float]) -> list[float]:
        """A figure for each column, given one for each condition."""
        return [
            fmean(figures[noise] for noise in SIX_NOISES) if name == MEAN_OF_SIX else figures[name]
            for name in self.columns
        ]


WORDS = Protocol(
    "`words`",
    "words",
    ("clean", "burst", "fwn1", "fwn2", "fwn3", "fwn4", "pink", "white", "real", MEAN_OF_SIX, "eq"),
    dict.fromkeys(SIX_NOISES, 3.0) | {"clean": 0.7, "burst": 1.5, MEAN_OF_SIX: 2.5, "eq": 1.5},
)
THREE_TAKES = Protocol("`words`, three enrolment takes", "words", targets={"clean": 2.0}, enrolment_takes=3)
TELEPHONE = Protocol("`words`, test takes at 8 kHz", "words", targets={"clean": 2.0}, alterations={"test": Resampled})
UNTRIMMED = Protocol(
    "`words`, every take in 2 s of faint noise", "words", alterations={"enroll": Untrimmed, "test": Untrimmed}
)
# The target of `UNTRIMMED` is this many times the same recipe's clean EER on `WORDS`.
UNTRIMMED_ALLOWANCE = 1.25
FSDD = Protocol("`fsdd`", "fsdd", ("clean", *SIX_NOISES, MEAN_OF_SIX), {"clean": 0.4, MEAN_OF_SIX: 1.9})
AN4 = Protocol("`an4`", "an4", ("clean", "pink", "real"), {"clean": 99.3, "pink": 90.0, "real": 90.0}, "identify")
