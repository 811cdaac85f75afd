"""A repository's recordings, fetched once into a cache and checked by their contents."""

import hashlib
import os
import re
import tempfile
import zipfile
import zlib
from pathlib import Path

lazy import pooch

from sbhmm.errors import InputError

# Only the captured name reaches the file system, so no member can point outside the folder.
RECORDING = re.compile(r"[^/]+/recordings/(\w+\.wav)", re.ASCII)
MAX_UNPACKED_BYTES = 2**28
TIMEOUT_SECONDS = 30


def download_recordings(corpus: str, url: str, digest: str, cache: str | os.PathLike[str] | None) -> Path:
    """The cached folder of the WAV files under `recordings` in the ZIP archive at `url`."""
    folder = Path(pooch.os_cache("sbhmm") if cache is None else cache) / f"{corpus}-{digest[:12]}"
    if folder.is_dir():
        if recordings_digest(folder) != digest:
            raise InputError(f"{folder}: the cached recordings have changed; delete the folder to download them again")
        return folder

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Staged beside its destination, the folder appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as staging:
            archive, unpacked = Path(staging, "archive.zip"), Path(staging, "recordings")
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, str(archive), None)
            _unpack(archive, unpacked)
            if recordings_digest(unpacked) != digest:
                raise InputError("its recordings are not the expected ones")
            unpacked.rename(folder)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, InputError) as error:
        if not folder.is_dir():  # unless another process got there first
            cause = " ".join(str(error).split())
            raise InputError(f"{url}: download failed ({cause}); to use a local copy, give data.path=DIR") from None
    return folder


def recordings_digest(folder: Path) -> str:
    """SHA-256 over the WAV files' names and bytes. GitHub's archives of one commit vary, so theirs won't do."""
    digest = hashlib.sha256()
    for name in sorted(file.name for file in folder.glob("*.wav")):
        digest.update(os.fsencode(name) + hashlib.sha256((folder / name).read_bytes()).digest())
    return digest.hexdigest()


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    with zipfile.ZipFile(archive) as zipped:
        members = {name[1]: member for member in zipped.infolist() if (name := RECORDING.fullmatch(member.filename))}
        if sum(member.file_size for member in members.values()) > MAX_UNPACKED_BYTES:
            raise InputError("it unpacks to far more than the corpus")
        for file_name, member in members.items():
            with zipped.open(member) as file:
                (folder / file_name).write_bytes(file.read(member.file_size))
