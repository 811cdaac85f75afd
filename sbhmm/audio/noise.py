"""Test conditions: added noise at an exact SNR, or another microphone."""

import hashlib
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sbhmm.audio.clip import Clip, Samples
from sbhmm.audio.noise_recordings import NoiseRecordings
from sbhmm.errors import InputError

NOISE_KINDS = ("none", "white", "pink", "fwn1", "fwn2", "fwn3", "fwn4", "burst", "files", "eq")

BANDS_HZ = {"fwn1": (0, 500), "fwn2": (500, 1000), "fwn3": (1000, 2000), "fwn4": (2000, 4000), "burst": (0, 600)}
OUT_OF_BAND_DB = -30.0
PINK_CORNER_HZ = 50.0
EQ_TERMS, EQ_DEVIATION_DB = 3, 3.0
EQ_RINGING_SECONDS = 0.05
MAX_SNR_DB = 200.0  # well past the point where float32 keeps only the louder of the two


class Noise:
    """One of `NOISE_KINDS`. What an utterance gets depends only on `seed` and its id. Safe to share between threads.

    `path`, an audio file or a folder of them, is read only by the kind `files`.
    """

    def __init__(self, kind: str, seed: int = 0, path: str | os.PathLike[str] | None = None) -> None:
        if kind not in NOISE_KINDS:
            raise InputError(f"noise={kind} is unknown; choose from {', '.join(NOISE_KINDS)}")
        self.kind, self.seed = kind, seed
        self._recordings = None
        if kind == "files":
            if not path:
                raise InputError("noise=files needs noise.path=DIR, a folder of noise recordings")
            self._recordings = NoiseRecordings(Path(path))

    @property
    def has_snr(self) -> bool:
        return self.kind not in ("none", "eq")

    def apply(self, clip: Clip, utterance_id: str, snr_db: float | None = None) -> Clip:
        """The clip under this condition, at its own rate and not clipped. Silence stays silent."""
        if self.kind == "none" or not clip.samples.any():
            return clip
        # Python's hash() of a string differs from one process to the next.
        key = hashlib.sha256(f"{self.seed}:{utterance_id}".encode(errors="surrogatepass")).digest()
        rng = np.random.default_rng(int.from_bytes(key))
        if self.kind == "eq":
            return Clip(_equalise(clip, rng), clip.rate)

        if snr_db is None or not abs(snr_db) <= MAX_SNR_DB:
            raise InputError(f"noise={self.kind} needs snr=DB within ±{MAX_SNR_DB:g}, not {snr_db}")
        noise = self._draw(len(clip.samples), clip.rate, rng).astype(np.float64)
        gain = np.sqrt(_power(clip.samples) / _power(noise)) * 10 ** (-snr_db / 20)
        return Clip((clip.samples + gain * noise).astype(np.float32), clip.rate)

    def _draw(self, length: int, rate: int, rng: np.random.Generator) -> Samples:
        if self._recordings is not None:
            return self._recordings.draw(length, rate, rng)
        if self.kind == "white":
            return rng.standard_normal(length, dtype=np.float32)
        if self.kind == "burst":
            third = max(round(length / 3), 1)
            before = int(rng.integers(length - third + 1))
            return np.pad(_coloured(self.kind, third, rate, rng), (before, length - third - before))
        return _coloured(self.kind, length, rate, rng)


def _coloured(kind: str, length: int, rate: int, rng: np.random.Generator) -> Samples:
    size = _quick_fft_size(length)
    hz = np.fft.rfftfreq(size, 1 / rate)
    if kind == "pink":
        amplitude = np.maximum(hz, PINK_CORNER_HZ) ** -0.5
    else:
        low, high = BANDS_HZ[kind]
        amplitude = np.where((low <= hz) & (hz <= high), 1, 10 ** (OUT_OF_BAND_DB / 20))
    # The spectrum of white Gaussian noise is white Gaussian noise, so drawing it directly saves a transform.
    white = rng.standard_normal(2 * len(hz), dtype=np.float32).view(np.complex64)
    return np.fft.irfft(white * amplitude.astype(np.float32), size)[:length].astype(np.float32, copy=False)


def _equalise(clip: Clip, rng: np.random.Generator) -> Samples:
    """A zero-phase filter whose gain in dB is Σ a_p cos(π p m), m being the mel scale mapped to 0..1."""
    length = len(clip.samples)
    size = _quick_fft_size(length + round(EQ_RINGING_SECONDS * clip.rate))  # room to ring without wrapping round
    mel = np.log1p(np.fft.rfftfreq(size, 1 / clip.rate).astype(np.float32) / 700)
    weights = rng.normal(0, EQ_DEVIATION_DB, EQ_TERMS).tolist()
    gain_db = sum(weight * np.cos(np.pi * p * mel / mel[-1]) for p, weight in enumerate(weights, start=1))
    spectrum = np.fft.rfft(clip.samples, size) * 10 ** (gain_db / 20)
    return np.fft.irfft(spectrum, size)[:length].astype(np.float32)


def _quick_fft_size(length: int) -> int:
    """The smallest of 4, 5, 6 or 8 times a power of two that holds `length`, and enough bins to shape a band."""
    unit = 2 ** (max(length, 256).bit_length() - 3)
    return next(factor * unit for factor in (4, 5, 6, 8) if factor * unit >= length)


def _power(samples: NDArray[np.floating]) -> float:
    return float(np.square(samples, dtype=np.float64).mean())
