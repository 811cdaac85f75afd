"""Manifests as plain rows, for the sections that may not import torch."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from data_folder import data_folder

type Row = dict[str, str]


def manifest(corpus: str) -> Path:
    return data_folder() / corpus / "manifest.csv"


def read_rows(corpus: str, split: str | None = None) -> list[Row]:
    """With absolute paths."""
    path = manifest(corpus)
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if split in (None, row["split"])]
    return [row | {"path": str(path.parent / row["path"])} for row in rows]


def with_first(rows: Sequence[Row], column: str, count: int) -> list[Row]:
    """The rows of the first so many speakers, say."""
    chosen = list(dict.fromkeys(row[column] for row in rows))[:count]
    return [row for row in rows if row[column] in chosen]


def write_manifest(path: Path, rows: Iterable[Row]) -> Path:
    """Rows are numbered afresh, so a take may come more than once."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "path", "speaker", "text", "split"])
        writer.writeheader()
        writer.writerows(row | {"id": f"take{number}"} for number, row in enumerate(rows))
    return path
