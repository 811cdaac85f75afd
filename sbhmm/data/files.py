"""Opening lists, and finding the files that they name."""

import io
import os
import unicodedata
from pathlib import Path

from sbhmm.errors import InputError, naming


def read_lines(path: Path, encoding_name: str = "UTF-8") -> list[str]:
    """With their line endings. `encoding_name` is what the program that saves such files calls UTF-8."""
    with naming(path):
        try:
            return io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="").readlines()
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f'line {line} is not UTF-8 text; save the file as "{encoding_name}"') from None


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter, so two names may look the same and yet differ."""
    return unicodedata.normalize("NFC", name)


def portable(name: str) -> str:
    return name.replace("\\", "/")


def existing_file(name: str, *folders: Path) -> Path:
    """The file in the first of `folders` that has it, however its accents are stored."""
    for folder in folders:
        for spelling in (name, composed(name), unicodedata.normalize("NFD", name)):
            if os.path.isfile(file := folder / spelling):  # noqa: PTH113 (Path.is_file raises on an overlong name)
                return file
    raise InputError(f"no such file: {folders[0] / name}")
