"""A source-filter synthesiser: glottal pulses through moving formants, plus fricative noise."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sbhmm.audio import Clip
from sbhmm.data.phones import PHONES, PRONUNCIATIONS

Array = NDArray[np.floating]

RATE = 16_000
HOP = 160  # the filter is updated every 10 ms
FFT_SIZE = 3 * HOP  # a window of two hops, and one more for the formants to ring
WINDOW = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
HZ = np.fft.rfftfreq(FFT_SIZE, 1 / RATE).astype(np.float32)

UPPER_FORMANTS_HZ = (3500, 4500, 5500, 6500, 7500)  # of a uniform tube; they hardly move in speech
BANDWIDTHS_HZ = np.array([90, 110, 160, 250, 320, 450, 600, 800], np.float32)
MARGIN_MS = 50  # of silence at each end
BREATH, NOISE_FLOOR, LEVEL = 0.02, 0.004, 0.08

# Standard deviations of log ratios: how a voice strays from the phone table, and a take from its voice.
ACCENT_SPREAD = 0.05
TAKE_FORMANT_SPREAD, TAKE_LENGTH_SPREAD = 0.022, 0.01
TAKE_PITCH_SPREAD, TAKE_TILT_SPREAD, TAKE_TEMPO_SPREAD, TAKE_LEVEL_SPREAD = 0.07, 0.2, 0.08, 0.2


@dataclass(frozen=True, slots=True)
class Voice:
    tract_length: float  # relative to an adult male's; formants vary inversely with it
    pitch_hz: float
    tilt_hz: float  # the voiced spectrum falls 6 dB an octave above this
    accent: tuple[int, ...]  # seeds the voice's own offsets from each phone's formants


def synthesise(word: str, voice: Voice, rng: np.random.Generator) -> Clip:
    """One take of a digit. `rng` decides all that varies between takes."""
    formants, voicing, frication, frication_hz, damping = _tracks(word, voice, rng)
    length = (len(formants) + 1) * HOP
    hiss, floor = rng.standard_normal((2, length), dtype=np.float32)

    tilt = 1 / (1 + 1j * HZ / (voice.tilt_hz * rng.lognormal(0, TAKE_TILT_SPREAD)))
    tract = _unit_power(tilt * _resonances(formants, BANDWIDTHS_HZ * damping))
    constriction = _unit_power(HZ * _resonances(frication_hz, 0.4 * frication_hz))
    glottis = _pulses(voice.pitch_hz, length, rng) + BREATH * hiss
    speech = _overlap_add(voicing * tract * _frames(glottis) + frication * constriction * _frames(hiss))

    level = LEVEL * rng.lognormal(0, TAKE_LEVEL_SPREAD)
    return Clip((level * (speech[:length] + NOISE_FLOOR * floor)).astype(np.float32), RATE)


def _tracks(word: str, voice: Voice, rng: np.random.Generator) -> list[Array]:
    """Each frame's formants, voicing, frication, its frequency, and damping: (frames, 8) and four of (frames, 1)."""
    names = PRONUNCIATIONS[word].split()
    table = np.array([PHONES[name] for name in names])
    durations = table[:, 0] * rng.lognormal(0, TAKE_TEMPO_SPREAD) * rng.lognormal(0, TAKE_TEMPO_SPREAD, len(names))

    formants = np.hstack([table[:, 1:4], np.tile(UPPER_FORMANTS_HZ, (len(names), 1))])
    accent = np.random.default_rng(voice.accent).lognormal(0, ACCENT_SPREAD, (len(PHONES), formants.shape[1]))
    formants *= accent[[list(PHONES).index(name) for name in names]]
    formants *= rng.lognormal(0, TAKE_FORMANT_SPREAD, formants.shape)
    formants /= voice.tract_length * rng.lognormal(0, TAKE_LENGTH_SPREAD)

    # Each phone holds its target for its middle and glides to the next: formants slowly, amplitudes quickly.
    ends = MARGIN_MS + durations.cumsum()
    times = np.arange(0, ends[-1] + MARGIN_MS, 1000 * HOP / RATE)

    def glide(targets: Array, hold: float, outside: float | None = None) -> Array:
        knots = (ends[:, None] - durations[:, None] * [0.5 + hold / 2, 0.5 - hold / 2]).ravel()
        tracks = [np.interp(times, knots, column.repeat(2), outside, outside) for column in targets.T]
        return np.array(tracks, np.float32).T

    amplitudes = glide(table[:, 4:6], hold=0.7, outside=0)
    return [glide(formants, hold=0.3), *np.hsplit(amplitudes, 2), *np.hsplit(glide(table[:, 6:], hold=0.7), 2)]


def _pulses(pitch_hz: float, length: int, rng: np.random.Generator) -> Array:
    """Glottal pulses of unit power, falling in pitch as a statement does."""
    contour = pitch_hz * rng.lognormal(0, TAKE_PITCH_SPREAD) * np.linspace(1.12, 0.85, length)
    cycles = np.cumsum(contour / RATE)
    # Rounding each pulse to a whole sample supplies a natural amount of jitter.
    onsets = np.diff(np.floor(cycles), prepend=0)
    return ((onsets - contour / RATE) * np.sqrt(RATE / pitch_hz)).astype(np.float32)


def _resonances(centres: Array, bandwidths: Array) -> NDArray[np.complexfloating]:
    """Frequency response (frames, bins) of two-pole resonators (frames, resonators) in cascade."""
    denominator = np.ones((len(centres), len(HZ)), np.complex64)
    for centre, bandwidth in zip(centres.T[..., None], bandwidths.T[..., None], strict=True):
        denominator *= 1 - (HZ / centre) ** 2 + 1j * HZ * (bandwidth / centre**2)
    return 1 / denominator


def _unit_power(response: NDArray[np.complexfloating]) -> NDArray[np.complexfloating]:
    return response * np.mean(np.abs(response) ** 2, axis=-1, keepdims=True) ** -0.5


def _frames(signal: Array) -> NDArray[np.complexfloating]:
    return np.fft.rfft(sliding_window_view(signal, 2 * HOP)[::HOP] * WINDOW, FFT_SIZE)


def _overlap_add(spectra: NDArray[np.complexfloating]) -> Array:
    hops = np.fft.irfft(spectra, FFT_SIZE).reshape(len(spectra), -1, HOP)
    signal = np.zeros((len(spectra) + hops.shape[1] - 1, HOP), np.float32)
    for delay in range(hops.shape[1]):
        signal[delay : delay + len(spectra)] += hops[:, delay]
    return signal.ravel()
