"""The record of each person who has models in a bank."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Heard(NamedTuple):
    """How much speech a unit's model was made from."""

    takes: int
    frames: float


@dataclass(frozen=True)
class Voice:
    """Only an `enrolled` voice can be claimed. One that `competes` is in the cohort that claims are judged against.

    Training chooses the cohort, so a newcomer changes nobody's scores. `fingerprints` are those of the voice's takes,
    and `pooled` says whether any of them went into the seeds.
    """

    name: str
    enrolled: bool = True
    competes: bool = True
    phrases: tuple[str, ...] = ()
    heard: dict[str, Heard] = field(default_factory=dict)
    fingerprints: tuple[str, ...] = ()
    pooled: bool = True
