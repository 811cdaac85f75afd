"""The groups of noises that the verification paper tests in, and their spectra (its Figures 10, 12 and 14)."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from sbhmm.audio import find_audio
from sbhmm.audio.clip import Samples
from sbhmm.errors import InputError, require
from sbhmm.experiments.lab import Lab
from sbhmm.experiments.listening import Interference
from sbhmm.experiments.measures import RESAMPLES, Measure, with_resamples
from sbhmm.experiments.results import Chart, Result
from sbhmm.features import PowerSpectrum
from sbhmm.features.spectra import ENERGY_FLOOR
from sbhmm.metrics import charts
from sbhmm.metrics.intervals import FEWEST_SPEAKERS
from sbhmm.metrics.resampling import draw_speakers

POWER, SNR = "Noise power (dB)", "Average SNR (dB)"
_FRAME_SAMPLES = 256


def narrow_band_noises(lab: Lab) -> dict[str, Interference]:
    return {kind.upper(): Interference(kind, lab.setup.snr_db) for kind in ("fwn1", "fwn2", "fwn3", "fwn4")}


def broad_band_noises(lab: Lab) -> dict[str, Interference]:
    return {kind: Interference(kind, lab.setup.snr_db) for kind in ("white", "pink")}


def real_noises(lab: Lab) -> dict[str, Interference]:
    """Each recording under its name, less the suffix unless two would then clash."""
    if not (path := lab.setup.noise_path):
        raise InputError("real noises need noise.path=DIR, a folder of recordings")
    require(path.exists(), f"{path}: no such folder of noise recordings")
    files = find_audio(path) if path.is_dir() else [path]
    require(files, f"{path}: the noise folder holds no audio files")
    distinct = len({file.stem for file in files}) == len(files)
    names = [file.stem if distinct else file.relative_to(path).as_posix() for file in files]
    return {name: Interference("files", lab.setup.snr_db, file) for name, file in zip(names, files, strict=True)}


def spectra(noises: Callable[[Lab], dict[str, Interference]], lab: Lab) -> Result:
    series = {name: spectrum(lab, noise) for name, noise in noises(lab).items()}
    return Result([Chart(charts.curves, "Frequency (Hz)", series)])


def spectrum(lab: Lab, noise: Interference) -> dict[float, Measure]:
    """The noise as it was added to the test takes. 0 dB is a flat spectrum with the power of the speech."""

    def measure() -> dict[float, Measure]:
        rate = lab.setup.verify.features.rate
        clean, noisy = lab.listening.at_rate(rate), lab.listening.heard(noise, rate)
        spoken, added = defaultdict(list), defaultdict(list)
        for row, clip in clean.items():
            # Loud takes would otherwise count for more.
            level, speaker = clip.samples.std() or 1, lab.listening.tests[row].speaker
            spoken[speaker].append(clip.samples / level)
            added[speaker].append((noisy[row].samples - clip.samples) / level)
        speech_db, noise_db = _mean_spectrum_db([*spoken.values()]), _mean_spectrum_db([*added.values()])
        hz = np.fft.rfftfreq(_FRAME_SAMPLES, 1 / rate).tolist()
        return {hz[k]: Measure({POWER: noise_db[k], SNR: speech_db[k] - noise_db[k]}) for k in range(1, len(hz) - 1)}

    return lab.memory.recall(("spectrum", noise), measure)


def _mean_spectrum_db(takes_by_speaker: Sequence[Sequence[Samples]]) -> list[NDArray[np.float64]]:
    """Each bin's mean over speakers, with its resamples."""
    analyse = PowerSpectrum(_FRAME_SAMPLES, _FRAME_SAMPLES)
    frames = [analyse(torch.from_numpy(np.concatenate(takes))) for takes in takes_by_speaker]
    power = (torch.stack([each.mean(0) for each in frames if len(each)], 1) / analyse.window.square().sum()).numpy()
    speakers = power.shape[1]
    draws = draw_speakers(np.ones(speakers, bool), RESAMPLES, seed=0) / speakers
    means = (with_resamples(each.mean(), each @ draws if speakers >= FEWEST_SPEAKERS else None) for each in power)
    return [10 * np.log10(each + ENERGY_FLOOR) for each in means]
