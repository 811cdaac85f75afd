"""Audio files to clips: libsndfile where it knows the format, FFmpeg otherwise."""

import io
import os
import stat
from pathlib import Path
from typing import IO

import soundfile

from sbhmm.audio.channels import to_mono
from sbhmm.audio.clip import Clip
from sbhmm.audio.span import MAX_STREAM_BYTES, WHOLE, Span, check_rate, check_size
from sbhmm.errors import InputError, naming, require
lazy from sbhmm.audio.ffmpeg import decode_with_ffmpeg

AUDIO_SUFFIXES = frozenset(
    {".wav", ".w64", ".rf64", ".flac", ".aif", ".aifc", ".aiff", ".au", ".caf", ".sph", ".ogg", ".oga", ".opus", ".mp3"}
    | {".m4a", ".mp4", ".aac", ".3gp", ".amr", ".webm", ".weba", ".mka", ".wma", ".wv"}
)
UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's frame count for a file that was written as a stream


def read_audio(path: str | os.PathLike[str], start: float | None = None, end: float | None = None) -> Clip:
    """Decode a local file, or its stretch from `start` to `end` seconds, mixed to mono.

    A tiny or silent clip is returned as it is: whether it holds enough speech is for the caller to judge.
    """
    with naming(path):
        span, file = Span(start, end), Path(path)
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError("is a folder, not an audio file" if file.is_dir() else "is not a regular file")
        require(status.st_size, "the file is empty")
        # A bare "-" would mean standard input.
        if clip := _decode_with_libsndfile(file.absolute(), span):
            return clip
        with file.open("rb") as opened:
            return _decode_with_ffmpeg(opened, span)


def decode(file: IO[bytes], span: Span = WHOLE) -> Clip:
    """Decode an open file from its beginning, or a stream from where it stands. It is left open."""
    if not (hasattr(file, "seekable") and file.seekable()):
        file = read_stream(file)
    file.seek(0)
    require(file.read(1), "the file is empty")
    file.seek(0)
    return _decode_with_libsndfile(file, span) or _decode_with_ffmpeg(file, span)


def read_stream(stream: IO[bytes]) -> io.BytesIO:
    """The decoders need to seek, which a pipe or a download cannot."""
    held = io.BytesIO()
    while block := stream.read(2**20):
        require(held.tell() + len(block) <= MAX_STREAM_BYTES, f"longer than the limit of {MAX_STREAM_BYTES} bytes")
        held.write(block)
    return held


def find_audio(folder: str | os.PathLike[str]) -> list[Path]:
    """The audio files at any depth under `folder`, by suffix, in sorted order. Hidden names are passed over."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        walked = {each.resolve() for each in (Path(parent), *Path(parent).parents)}  # a link back up would never end
        folders[:] = [name for name in folders if _is_visible(name) and Path(parent, name).resolve() not in walked]
        files += (Path(parent, name) for name in names if _is_visible(name))
    return sorted(file for file in files if file.suffix.lower() in AUDIO_SUFFIXES)


def _is_visible(name: str) -> bool:
    # macOS leaves a hidden "._take.wav", which is not audio, beside each file that it copies.
    return not name.startswith(".")


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def _decode_with_ffmpeg(file: IO[bytes], span: Span) -> Clip:
    file.seek(0)
    return decode_with_ffmpeg(file, span)


def _decode_with_libsndfile(source: Path | IO[bytes], span: Span) -> Clip | None:
    """None if the file is not one for libsndfile."""
    try:
        file = soundfile.SoundFile(source, "r")
    except soundfile.LibsndfileError, TypeError, UnicodeError:  # the last two: a ".raw" or non-Unicode name
        return None
    with file:
        if file.frames == UNKNOWN_LENGTH:
            return None
        rate = file.samplerate
        check_rate(rate)
        span.check_inside(file.frames, rate)
        wanted = span.overlap(file.frames, rate)
        check_size(len(wanted), rate, file.channels)
        try:
            if wanted.start:
                file.seek(wanted.start)
            samples = file.read(len(wanted), dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(f"the audio is damaged or cut short ({error.error_string})") from None
    if len(samples) < len(wanted):  # an MP3 header only estimates the length
        span.check_inside(wanted.start + len(samples), rate)
    return Clip(to_mono(samples), rate)
