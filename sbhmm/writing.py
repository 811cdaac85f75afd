"""Writing files so that a failure, or being killed, leaves what was there before."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sbhmm.errors import require


def refuse_to_overwrite(path: Path) -> None:
    require(not path.exists(), f"{path} exists already: choose another model_path, or pass overwrite=true")


@contextmanager
def _staging_folder(destination: Path) -> Iterator[Path]:
    """A folder on the destination's file system, from which renaming is atomic."""
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=destination) as folder:
        yield Path(folder)


def write_atomically(path: Path, content: bytes, overwrite: bool) -> None:
    """The file is created readable by its owner alone."""
    with _staging_folder(path.parent) as staging:
        with tempfile.NamedTemporaryFile(dir=staging, delete=False) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            refuse_to_overwrite(path)
        Path(file.name).replace(path)


@contextmanager
def replacing_results(destination: Path, patterns: Iterable[str], keep: Path | None = None) -> Iterator[Path]:
    """A folder to write results in. Once all are written, they replace the earlier files that match `patterns`.

    The file `keep` is neither replaced nor removed.
    """
    with _staging_folder(destination) as staging:
        yield staging
        fresh = {path.relative_to(staging) for path in staging.rglob("*") if path.is_file()}
        earlier = {path.relative_to(destination) for pattern in patterns for path in destination.glob(pattern)}
        kept = {name for name in fresh | earlier if keep and (destination / name).resolve() == keep.resolve()}
        fresh, earlier = fresh - kept, earlier - kept
        for name in fresh:
            require(not (destination / name).is_dir(), f"{destination / name}: a folder is in the way of this file")
        for name in fresh:
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
        for name in fresh:
            (staging / name).replace(destination / name)
        for name in earlier - fresh:
            (destination / name).unlink()
            with suppress(OSError):  # A folder goes with its last file.
                (destination / name).parent.rmdir()
