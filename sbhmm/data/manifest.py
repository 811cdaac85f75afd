"""A corpus listed in a CSV file."""

import os
import posixpath
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import cast

from sbhmm.audio.span import Span
from sbhmm.data.files import composed, existing_file, portable
from sbhmm.data.problems import Problems
from sbhmm.data.spreadsheet import Row, decimal_marks, parse_number, read_rows
from sbhmm.data.utterance import SPLITS, AudioFile, Split, Utterance
from sbhmm.errors import InputError

REQUIRED_COLUMNS = ("path", "speaker", "text", "split")
OPTIONAL_COLUMNS = ("id", "start", "end")


def read_manifest(path: str | os.PathLike[str], splits: Collection[str] = SPLITS) -> list[Utterance]:
    """The rows of `splits`, in file order. Every row must be well formed, but only those rows' files must exist."""
    path = Path(path)
    rows = read_rows(path, REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
    if not rows:
        raise InputError(f"{path}: has no rows below its header")
    marks = decimal_marks(row.cells[column] for row in rows for column in ("start", "end"))
    folder = path.absolute().parent

    parsed: list[tuple[Row, Utterance]] = []
    problems = Problems()
    for row in rows:
        with problems.at(path, row.line):
            parsed.append((row, _parse(row, folder, marks, splits)))

    # Ids are settled over all splits, so that training and evaluation agree on them.
    uses = Counter(utterance.id for _, utterance in parsed)
    first_lines: dict[str, int] = {}
    utterances = []
    for row, utterance in parsed:
        if uses[utterance.id] > 1 and not row.cells["id"]:
            utterance = replace(utterance, id=_default_id(row, _span(row, marks), keep_suffix=True))
        if first_lines.setdefault(utterance.id, row.line) != row.line:
            problems.add(path, row.line, f"the id {utterance.id!r} is already on line {first_lines[utterance.id]}")
        utterances.append(utterance)

    problems.require_none()
    return [utterance for utterance in utterances if utterance.split in splits]


def _parse(row: Row, folder: Path, marks: set[str], splits: Collection[str]) -> Utterance:
    cells = row.cells
    if row.overflows:
        raise InputError("more cells than the header has (put quotes round a cell that holds the delimiter)")
    for column in ("path", "speaker", "split"):
        if not cells[column]:
            raise InputError(f"{column} is blank")
    for column in ("id", "path", "speaker"):
        if len(cells[column].splitlines()) > 1:
            raise InputError(f"{column} holds a line break")
    split = cells["split"].casefold()
    if split not in SPLITS:
        raise InputError(f"split is {cells['split']!r}, not enroll, test or background")
    span = _span(row, marks)
    name = portable(cells["path"])
    file = existing_file(name, folder) if split in splits else folder / name
    return Utterance(
        id=composed(cells["id"]) or _default_id(row, span, keep_suffix=False),
        speaker=composed(cells["speaker"]),
        text=cells["text"],
        split=cast(Split, split),
        source=AudioFile(file, span.start, span.end),
    )


def _span(row: Row, marks: set[str]) -> Span:
    start, end = (parse_number(cell, marks) if (cell := row.cells[name]) else None for name in ("start", "end"))
    return Span(start, end)


def _default_id(row: Row, span: Span, keep_suffix: bool) -> str:
    path = composed(portable(row.cells["path"]))
    name = path if keep_suffix else posixpath.splitext(path)[0]
    if span == Span():
        return name
    return f"{name}@{span.start or 0:.10g}-{'' if span.end is None else format(span.end, '.10g')}"
