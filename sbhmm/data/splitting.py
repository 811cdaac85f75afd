"""Splits for corpora that have none of their own."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from sbhmm.data.utterance import Split, Utterance
from sbhmm.errors import require


@dataclass(frozen=True)
class FirstTakes:
    """The first `count` takes of each speaker's phrase enrol, or of each speaker. The rest are tests."""

    count: int
    per: Literal["phrase", "speaker"] = "phrase"

    def __post_init__(self) -> None:
        require(self.count >= 0, f"enroll_takes must be 0 or more, not {self.count}")


def with_splits(utterances: Iterable[Utterance], split: Split | FirstTakes) -> list[Utterance]:
    """In the natural order of their ids, which the order of lines or files doesn't change."""
    ordered = sorted(utterances, key=lambda each: _natural_order(each.id))
    if not isinstance(split, FirstTakes):
        return [replace(each, split=split) for each in ordered]
    seen, assigned = Counter[tuple[str, str]](), []
    for each in ordered:
        group = each.speaker, each.text if split.per == "phrase" else ""
        seen[group] += 1
        assigned.append(replace(each, split="enroll" if seen[group] <= split.count else "test"))
    return assigned


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """As a file manager sorts: take2 comes before Take10."""
    parts = re.split(r"(\d{1,100})", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
