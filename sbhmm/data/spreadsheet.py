"""CSV as spreadsheets save it: any usual delimiter, a title above the header, empty rows, decimal commas."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sbhmm.data.files import read_lines
from sbhmm.errors import InputError

DELIMITERS = ",;\t"
HEADER_SEARCH_LINES = 100
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: dict[str, str]  # every column asked for, stripped; blank where the file lacks it
    overflows: bool  # something stands to the right of the header's last column


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str]) -> list[Row]:
    """The non-empty rows below the header. Column names match in any letter case; other columns are ignored."""
    lines = read_lines(path, "CSV UTF-8")
    header_line, delimiter, header = _find_header(path, lines, required)
    columns = [*required, *optional]
    for column in columns:
        if header.count(column) > 1:
            raise InputError(f"{path}: line {header_line}: the header has more than one {column} column")

    rows = []
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                named = dict(zip(header, cells, strict=False))
                rows.append(Row(line, {name: named.get(name, "") for name in columns}, any(cells[len(header) :])))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {line}: check the quotation marks ({error})") from None
    return rows


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that a file's numbers give away: 0,5 shows a comma, but 1,234 shows nothing."""
    telling = "".join(cell for cell in cells if NUMBER.fullmatch(cell) and not MAYBE_THOUSANDS.fullmatch(cell))
    return set(telling) & {".", ","} or {"."}


def parse_number(cell: str, marks: set[str]) -> float:
    """A number with a decimal point or comma. One that could be thousands must use one of the file's `marks`."""
    if not NUMBER.fullmatch(cell):
        raise InputError(f"{cell!r} is not a plain number such as 1.5")
    if (grouped := MAYBE_THOUSANDS.fullmatch(cell)) and grouped[1] not in marks:
        raise InputError(f"{cell!r} is ambiguous: write {cell}0 or {cell.replace(grouped[1], '')}")
    return float(cell.replace(",", "."))


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line number, delimiter and column names of the first line that names the most required columns."""
    line, delimiter, header = max(
        _possible_headers(lines), key=lambda found: len(set(required) & set(found[2])), default=(0, "", [])
    )
    missing = [column for column in required if column not in header]
    if len(missing) == len(required):
        raise InputError(f"{path}: found no header with the columns {','.join(required)}")
    if missing:
        raise InputError(f"{path}: line {line}: the header has no {' or '.join(missing)} column")
    return line, delimiter, header


def _possible_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES], start=1):
        for delimiter in DELIMITERS:
            (cells,) = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
            yield number, delimiter, [cell.strip().casefold() for cell in cells]
