"""A corpus that is only a folder of recordings."""

import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from sbhmm.audio import find_audio
from sbhmm.data.files import composed
from sbhmm.data.splitting import FirstTakes, with_splits
from sbhmm.data.utterance import SPLITS, AudioFile, Split, Utterance
from sbhmm.errors import require, require_none

_LAYOUT = "speaker/phrase/take.wav, or speaker/take.wav for identification"


def read_folder(
    path: str | os.PathLike[str], splits: Collection[str] = SPLITS, *, split: Split | FirstTakes = "enroll"
) -> list[Utterance]:
    """The takes of `splits`, once `split` has given each take its own. No file is opened."""
    folder = Path(path).absolute()
    require(folder.is_dir(), f"{path}: no such folder")
    names = {file: Path(composed(str(file.relative_to(folder)))) for file in find_audio(folder)}
    require(names, f"{path}: holds no audio files; lay them out as {_LAYOUT}")
    require_none([problem for file, name in names.items() if (problem := _problem(file, name))])
    stems = Counter(name.with_suffix("") for name in names.values())
    utterances = [
        Utterance(
            id=(name if stems[name.with_suffix("")] > 1 else name.with_suffix("")).as_posix(),
            speaker=name.parts[0],
            text=" ".join(name.parts[1:-1]),
            split="enroll",
            source=AudioFile(file),
        )
        for file, name in names.items()
    ]
    return [each for each in with_splits(utterances, split) if each.split in splits]


def _problem(file: Path, name: Path) -> str | None:
    if (printable := str(file).encode(errors="replace").decode()) != str(file):
        return f"{printable}: its name is not UTF-8; rename it"
    return None if len(name.parts) in (2, 3) else f"{file}: is not laid out as {_LAYOUT}"
