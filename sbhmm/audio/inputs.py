"""Audio in whatever form a program holds it."""

import io
import os
from pathlib import Path
from typing import IO

import numpy as np
from torch import Tensor

from sbhmm.audio.arrays import clip_of_array
from sbhmm.audio.clip import Clip
from sbhmm.audio.decoding import decode, read_audio
from sbhmm.errors import InputError, naming, require

Audio = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Clip | np.ndarray | Tensor


def as_clip(audio: Audio, rate: int | None = None) -> Clip:
    """One recording as a mono clip. An array or a tensor needs `rate`; anything else has its own, which must agree.

    Bytes and open files hold a whole audio file, header and all. Of a two-dimensional array, the short side is the
    channels. A tiny or silent clip is returned as it is.
    """
    if isinstance(audio, str | os.PathLike):
        clip = read_audio(audio)
    else:
        with naming(name_of(audio)):
            clip = _in_memory(audio, rate)
    require(rate in (None, clip.rate), f"{name_of(audio)}: its own rate is {clip.rate} Hz, not {rate}")
    return clip


def name_of(audio: Audio) -> str:
    """What messages call it."""
    if isinstance(audio, str | os.PathLike):
        return os.fspath(audio)
    if isinstance(audio, bytes | bytearray | memoryview):
        return f"audio of {memoryview(audio).nbytes} bytes"
    if isinstance(audio, np.ndarray | Tensor):
        return f"{'tensor' if isinstance(audio, Tensor) else 'array'} of shape {tuple(audio.shape)}"
    if isinstance(audio, Clip):
        return "the clip"
    name = getattr(audio, "name", None)
    return str(name) if isinstance(name, str | Path) else f"the {type(audio).__name__}"


def _in_memory(audio: Audio, rate: int | None) -> Clip:
    if isinstance(audio, np.ndarray | Tensor):
        return clip_of_array(audio, rate)
    if isinstance(audio, Clip):
        return clip_of_array(audio.samples, audio.rate)
    if isinstance(audio, bytes | bytearray | memoryview):
        return decode(io.BytesIO(audio))
    if isinstance(audio, str | os.PathLike) or not hasattr(audio, "read"):
        raise InputError("is not audio: give a path, bytes, an open file, an array or a tensor")
    require(not getattr(audio, "closed", False), "the file is closed")
    require(not isinstance(audio, io.TextIOBase), 'the file is open as text: open it with mode "rb"')
    require(not isinstance(audio, io.IOBase) or audio.readable(), 'the file is write-only: open it with mode "rb"')
    return decode(audio)
