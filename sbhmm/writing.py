"""Writing files so that a failure, or being killed, leaves what was there before."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock

from sbhmm.errors import require


def refuse_to_overwrite(path: Path) -> None:
    require(not path.exists(), f"{path} exists already: choose another model_path, or pass overwrite=true")


@contextmanager
def locked(path: Path | str) -> Iterator[Path]:
    """Wait until no other process or thread is changing the file, and give its path with any links followed.

    A thread may nest these. The system frees the lock when its holder dies. Readers need none.
    """
    with ExitStack() as held:
        with _blaming(path):
            real = Path(os.path.realpath(path))
            require(real.is_file() or not real.exists(), f"{path} is a folder or a device, not a file")
            real.parent.mkdir(parents=True, exist_ok=True)
            # The lock's file is empty and stays, so every account that may write here must be able to open it.
            held.enter_context(FileLock(_beside(real, "lock"), mode=0o666, is_singleton=True, fallback_to_soft=False))
        yield real


def write_atomically(path: Path, content: bytes, overwrite: bool) -> None:
    """A new file is readable by its owner alone. One that is replaced keeps its permissions, owner and symlinks."""
    with locked(path) as real, _blaming(path):
        staged = _beside(real, "unfinished")
        # Under the lock, whatever has this name was left by a writer that was killed.
        staged.unlink(missing_ok=True)
        try:
            with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                if real.exists():
                    _copy_access(real, staged)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if overwrite:
                staged.replace(real)
            else:
                _create(real, staged)
        finally:
            staged.unlink(missing_ok=True)
        _sync_folder(real.parent)


def _beside(path: Path, purpose: str) -> Path:
    return path.with_name(f".{path.name}.{purpose}")


@contextmanager
def _blaming(path: Path | str) -> Iterator[None]:
    """The system's errors name a hidden file, or none at all. Name the one that the user knows."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def _copy_access(old: Path, new: Path) -> None:
    wanted = old.stat()
    if os.name == "posix":
        # Only root can give a file away, but anyone can give it to a group of theirs.
        for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copystat(old, new)
        if new.stat().st_gid != wanted.st_gid:
            # What one group was allowed must not pass to another.
            new.chmod(wanted.st_mode & ~stat.S_IRWXG)


def _create(path: Path, staged: Path) -> None:
    """Unlike a rename, a link fails where the name is taken, even by a program that ignores the lock."""
    try:
        path.hardlink_to(staged)
    except OSError:
        refuse_to_overwrite(path)
        staged.replace(path)  # This file system has no links.


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut. Windows and some network file systems can't."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _staging_folder(destination: Path) -> Iterator[Path]:
    """A folder on the destination's file system, from which renaming is atomic."""
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=destination) as folder:
        yield Path(folder)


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
