"""Everything that is wrong with a list, said at once."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from sbhmm.errors import InputError, require_none

_SPELLED_OUT = 20
# What differs between two faults of one kind: quoted values, numbers, and whatever follows a colon.
_PARTICULARS = re.compile(r"'.*'|\".*\"|: .*|[\d.]+")


class Problems:
    """The first fault of each line. Past the first few of a kind, the rest are given by line number alone."""

    def __init__(self) -> None:
        self._causes: dict[tuple[Path, int], str] = {}

    def add(self, path: Path, line: int, cause: str) -> None:
        self._causes.setdefault((path, line), cause)

    @contextmanager
    def at(self, path: Path, line: int) -> Iterator[None]:
        """Note an `InputError`, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.add(path, line, str(error))

    def require_none(self) -> None:
        kinds = defaultdict(list)
        for (path, line), cause in sorted(self._causes.items()):
            kinds[path, _PARTICULARS.sub("", cause)].append(line)
        listed = []
        for (path, _), lines in kinds.items():
            listed += [f"{path}: line {line}: {self._causes[path, line]}" for line in lines[:_SPELLED_OUT]]
            if rest := lines[_SPELLED_OUT:]:
                listed += textwrap.wrap(f"and {len(rest)} more like that, on lines {_ranges(rest)}", 110)
        require_none(listed, count=len(self._causes))


def _ranges(lines: list[int]) -> str:
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
