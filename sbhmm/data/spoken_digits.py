"""The Free Spoken Digit Dataset: Zohar Jackson and contributors, CC BY-SA 4.0."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from sbhmm.data.download import download_recordings
from sbhmm.data.utterance import SPLITS, AudioFile, Split, Utterance
from sbhmm.errors import InputError

COMMIT = "26eb9aaf76e81b692f806f9140c2d2777410d7a1"
URL = f"https://github.com/Jakobovski/free-spoken-digit-dataset/archive/{COMMIT}.zip"
DIGEST = "0fbe6612aaa20a80ef4371894a46e060038337a518fe3d4728cb7eee7caa013c"

FILE_NAME = re.compile(r"(?P<digit>[0-9])_(?P<speaker>.+)_(?P<take>[0-9]+)\.wav")
TAKES: dict[Split, range] = {"enroll": range(10), "test": range(35, 50)}


def fsdd(
    folder: str | os.PathLike[str] | None = None,
    splits: Collection[str] = SPLITS,
    *,
    url: str = URL,
    digest: str = DIGEST,
    cache: str | os.PathLike[str] | None = None,
) -> list[Utterance]:
    """Takes 0-9 of each digit to enrol and takes 35-49 to test.

    `folder` is a copy of the repository or its `recordings`. Without one, the archive at `url` is
    downloaded into `cache` (by default the user's) the first time, and its recordings must match `digest`.
    """
    folder = download_recordings("fsdd", url, digest, cache) if folder is None else Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    recordings = (folder / "recordings" if (folder / "recordings").is_dir() else folder).absolute()
    names = [name for file in sorted(recordings.glob("*.wav")) if (name := FILE_NAME.fullmatch(file.name))]
    if not names:
        raise InputError(f"{folder}: holds no FSDD recordings, which have names such as 7_jackson_32.wav")
    return [
        Utterance(
            id=name.string.removesuffix(".wav"),
            speaker=name["speaker"],
            text=name["digit"],
            split=split,
            source=AudioFile(recordings / name.string),
        )
        for name in names
        for split, takes in TAKES.items()
        if split in splits and int(name["take"]) in takes
    ]
