"""Arrays and tensors to clips."""

from numbers import Real

import numpy as np
import torch
from torch import Tensor

from sbhmm.audio.channels import to_mono
from sbhmm.audio.clip import Clip
from sbhmm.audio.span import check_rate, check_size
from sbhmm.errors import InputError, require

MAX_CHANNELS = 8
# The value of silence, and full scale. An int64 is a Python integer of unknown scale, so it is not here.
_INTEGER_SCALES = {"uint8": (2**7, 2**7), "int8": (0, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}


def clip_of_array(array: np.ndarray | Tensor, rate: float | None) -> Clip:
    if not isinstance(rate, Real) or not float(rate).is_integer():
        raise InputError(f"needs its sample rate as a whole number of Hz, such as rate=16000, not {rate!r}")
    rate = int(rate)
    check_rate(rate)
    array = _samples_by_channels(array)
    check_size(array.shape[0], rate, array.shape[1])

    encoding = str(array.dtype).removeprefix("torch.") if isinstance(array, Tensor) else array.dtype.name
    if encoding not in _INTEGER_SCALES and "float" not in encoding:
        raise InputError(f"its samples are {encoding}; give floats, or one of {', '.join(_INTEGER_SCALES)}")
    silence, full_scale = _INTEGER_SCALES.get(encoding, (0, 1))
    if isinstance(array, Tensor):
        array = array.detach().to("cpu", torch.float32).numpy()
    with np.errstate(over="ignore"):  # what overflows is refused as infinite
        samples = np.array(array, np.float32)  # a copy, so that the caller may reuse its buffer
    samples -= silence
    samples /= full_scale
    return Clip(to_mono(samples), rate)


def _samples_by_channels(array: np.ndarray | Tensor) -> np.ndarray | Tensor:
    if array.ndim == 1:
        return array[:, None]
    require(array.ndim == 2, "give one recording, as (samples,), (channels, samples) or (samples, channels)")
    channels, length = sorted(array.shape)
    require(channels, "holds no samples")
    require(channels <= MAX_CHANNELS, f"has over {MAX_CHANNELS} channels; if it is a batch, give each recording apart")
    require(channels == 1 or length > MAX_CHANNELS, "is too short to tell its channels from its samples")
    return array if array.shape[1] == channels else array.T
