"""What a recogniser answers."""

from dataclasses import dataclass

from sbhmm.scoring.judge import Reason


@dataclass(frozen=True)
class Decision:
    """True only if accepted. `llr` is the natural log of how much likelier the recording is if the claim is true.

    `detail` says what is wrong with a recording that couldn't be scored.
    """

    accepted: bool
    llr: float
    threshold: float
    reason: Reason | None = None
    detail: str | None = None

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Candidate:
    """`text` is the phrase that suited the speaker best, in a model that has phrases."""

    speaker: str
    llr: float
    text: str


@dataclass(frozen=True)
class Ranking:
    """`speaker` is None for none of them, and then the ranking is false. `candidates` has the likeliest first."""

    speaker: str | None
    candidates: tuple[Candidate, ...]
    detail: str | None = None

    def __bool__(self) -> bool:
        return self.speaker is not None


@dataclass(frozen=True)
class Enrolment:
    """`takes` counts those used. `notes` name any that disagree, and say if the model can't yet decide."""

    speaker: str
    text: str
    takes: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Removal:
    """`pooled` names what the speaker's takes helped to estimate along with others', and so stays.

    `notes` say if the model can no longer decide.
    """

    speaker: str
    phrases: tuple[str, ...]
    pooled: tuple[str, ...]
    notes: tuple[str, ...]
