"""Audio files to clips: libsndfile where it knows the format, FFmpeg otherwise."""

import os
import stat
from pathlib import Path

import numpy as np
import soundfile

from sbhmm.audio.clip import Clip
from sbhmm.audio.span import Span, check_rate, check_size
from sbhmm.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".w64", ".rf64", ".flac", ".aif", ".aifc", ".aiff", ".au", ".caf", ".sph", ".ogg", ".oga", ".opus", ".mp3"}
    | {".m4a", ".mp4", ".aac", ".3gp", ".amr", ".webm", ".weba", ".mka", ".wma", ".wv"}
)
UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's frame count for a file that was written as a stream


def read_audio(path: str | os.PathLike[str], start: float | None = None, end: float | None = None) -> Clip:
    """Decode a local file, or its stretch from `start` to `end` seconds, averaging the channels.

    A tiny or silent clip is returned as it is: whether it holds enough speech is for the caller to judge.
    """
    try:
        return _decode(Path(path), Span(start, end))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def find_audio(folder: str | os.PathLike[str]) -> list[Path]:
    """The audio files at any depth under `folder`, by suffix, in sorted order."""
    return sorted(
        path
        for path in Path(folder).rglob("*")
        # macOS leaves a hidden "._take.wav", which is not audio, beside each file that it copies.
        if path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    )


def _decode(path: Path, span: Span) -> Clip:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("is a folder, not an audio file" if path.is_dir() else "is not a regular file")
    if status.st_size == 0:
        raise InputError("the file is empty")

    clip = _decode_with_libsndfile(path, span)
    if clip is None:
        from sbhmm.audio.ffmpeg import decode_with_ffmpeg  # loads FFmpeg, which most corpora never need

        clip = decode_with_ffmpeg(path, span)
    if not np.isfinite(clip.samples).all():
        raise InputError("holds NaN or infinite samples")
    return clip


def _decode_with_libsndfile(path: Path, span: Span) -> Clip | None:
    """None if the file is not one for libsndfile."""
    try:
        file = soundfile.SoundFile(path.absolute())  # a bare "-" would mean standard input
    except (soundfile.LibsndfileError, TypeError, UnicodeError):  # the last two: a ".raw" or non-Unicode name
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
            samples = file.read(len(wanted), dtype="float32")
        except soundfile.LibsndfileError as error:
            raise InputError(f"the audio is damaged or cut short ({error.error_string})") from None
    if len(samples) < len(wanted):  # an MP3 header only estimates the length
        span.check_inside(wanted.start + len(samples), rate)
    return Clip(samples if samples.ndim == 1 else samples.mean(axis=1), rate)
