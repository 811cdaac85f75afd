"""Several channels to one."""

import numpy as np

from sbhmm.audio.clip import Samples
from sbhmm.errors import require

_OPPOSED_CORRELATION = -0.5
_SAMPLES_COMPARED = 500_000


def to_mono(samples: Samples) -> Samples:
    """The mean of (samples, channels), once those that would cancel are in phase. The first keeps its sign."""
    require(np.isfinite(samples).all(), "holds NaN or infinite samples")
    length, channels = samples.shape
    if channels == 1 or length == 0:
        return np.ascontiguousarray(samples[:, 0])
    covariance = np.cov(samples[:: length // _SAMPLES_COMPARED + 1], rowvar=False, bias=True)
    powers = covariance.diagonal()
    opposed = covariance[powers.argmax()] < _OPPOSED_CORRELATION * np.sqrt(powers * powers.max())
    mono = np.zeros(length, np.float32)
    for channel, turned in zip(samples.T, opposed != opposed[0], strict=True):
        mono += channel / (-channels if turned else channels)
    return mono
