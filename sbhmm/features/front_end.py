"""From a batch of waveforms to every stream's features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torchaudio.functional import preemphasis

from sbhmm.audio import resample
from sbhmm.features.cepstra import BandCepstra, Basis
from sbhmm.features.linear_prediction import PredictiveCepstra
from sbhmm.features.settings import FeatureSettings
from sbhmm.features.spectra import Filterbank, PowerSpectrum
from sbhmm.features.trajectories import near_speech, relative_to_speech, with_deltas
from sbhmm.placement import sent
from sbhmm.ragged import Ragged, zero_past


class Features(NamedTuple):
    """A batch of frames, with zeros past each item's length."""

    values: Float[Tensor, "batch frames dims"]
    lengths: Int[Tensor, " batch"]


@dataclass(frozen=True)
class Speech:
    """Utterances' features, and the filterbank's log energies, from which noise and phones are found.

    `origins`, where known, number each frame in its own recording: frames may have been dropped or repeated.
    """

    features: Ragged
    log_energies: Ragged
    origins: Ragged | None = None

    @classmethod
    def join(cls, parts: Sequence[Speech]) -> Speech:
        origins = [part.origins for part in parts if part.origins is not None]
        return cls(
            Ragged.join([part.features for part in parts]),
            Ragged.join([part.log_energies for part in parts]),
            Ragged.join(origins) if len(origins) == len(parts) else None,
        )

    @property
    def lengths(self) -> Tensor:
        return self.features.lengths

    def to(self, device: torch.device) -> Speech:
        return self._with_each(lambda part: part.to(device))

    def stretched(self, least: int) -> Speech:
        return self if (self.lengths >= least).all() else self.take(self.features.stretched_steps(least))

    def select(self, indices: Sequence[int] | Tensor) -> Speech:
        if torch.as_tensor(indices).tolist() == list(range(len(self.lengths))):
            return self
        return self.take(self.features.steps_of(indices))

    def take(self, steps: Ragged) -> Speech:
        return self._with_each(lambda part: part.take(steps))

    def _with_each(self, change: Callable[[Ragged], Ragged]) -> Speech:
        origins = None if self.origins is None else change(self.origins)
        return Speech(change(self.features), change(self.log_energies), origins)


class FrontEnd(nn.Module):
    """Differentiable, and the same for a clip alone as for that clip in any batch, whatever the padding holds."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__()
        self.settings = settings
        predictive = settings.kind == "lpcc"
        self.spectrum = PowerSpectrum(
            settings.frame_length, settings.hop_length, predictive * max(settings.stream_sizes), settings.window
        )
        sampling = settings.rate, self.spectrum.fft_size
        self.filterbank = Filterbank(settings.corners_hz, *sampling)
        if predictive:
            self.predictors = nn.ModuleList(
                PredictiveCepstra(each.low_hz, each.high_hz, len(each.coefficients), *sampling)
                for each in settings.streams
            )
        else:
            basis: Basis = "dct" if settings.kind == "mfcc" else "identity"
            self.cepstra = BandCepstra(settings.streams, settings.centres_hz, basis, bool(settings.deltas))

    @property
    def device(self) -> torch.device:
        return self.spectrum.window.device

    def forward(
        self, waveforms: Float[Tensor, "batch samples"], rate: int, lengths: Int[Tensor, " batch"] | None = None
    ) -> Features:
        features = self.speech(waveforms, rate, lengths).features
        return Features(features.pad(), features.lengths if lengths is None else features.lengths.to(lengths.device))

    def speech(
        self, waveforms: Float[Tensor, "batch samples"], rate: int, lengths: Int[Tensor, " batch"] | None = None
    ) -> Speech:
        """The same frames end to end, as scoring takes them."""
        power, frame_counts = self.power_spectra(waveforms, rate, lengths)
        log_energies = Ragged.from_padded(self.filterbank(power), frame_counts)
        origins = log_energies.holding(log_energies.times)
        if self.settings.speech_margin is not None:
            kept = log_energies.steps_where(near_speech(log_energies, self.settings.speech_margin))
            origins, log_energies = origins.take(kept), log_energies.take(kept)
        if self.settings.kind != "lpcc":
            speech = self.from_energies(relative_to_speech(log_energies) if self.settings.energy else log_energies)
            return replace(speech, origins=origins)
        spectra = power.flatten(0, 1).index_select(0, origins.owners * power.shape[1] + origins.values)
        cepstra = torch.cat([predictor(spectra) for predictor in self.predictors], -1)
        return Speech(origins.holding(cepstra), log_energies, origins)

    def from_energies(self, log_energies: Ragged) -> Speech:
        """The last step, for all but LP features. A network may change the energies before it."""
        cepstra = self.cepstra(with_deltas(log_energies, self.settings.deltas))
        return Speech(log_energies.holding(cepstra), log_energies)

    def frame_edges(self, samples: int, rate: int) -> Float[Tensor, " frames_plus_1"]:
        """The seconds at which each frame of a recording gives way to the next, midway between their centres."""
        # An awkward rate is resampled only roughly, so a sample's duration is measured rather than assumed.
        _, resampled = resample(torch.zeros(1, 1), torch.tensor([samples]), rate, self.settings.rate)
        length, hop = self.settings.frame_length, self.settings.hop_length
        edges = torch.arange(int(self.spectrum.frame_counts(resampled)) + 1, dtype=torch.float64) * hop
        return ((edges + (length - hop) / 2) / resampled).clamp(0, 1) * samples / rate

    def power_spectra(
        self, waveforms: Float[Tensor, "batch samples"], rate: int, lengths: Int[Tensor, " batch"] | None = None
    ) -> tuple[Float[Tensor, "batch frames bins"], Int[Tensor, " batch"]]:
        if waveforms.ndim != 2 or not waveforms.is_floating_point():
            raise ValueError(
                f"waveforms must be (batch, samples) floats, not {tuple(waveforms.shape)} {waveforms.dtype}"
            )
        batch, samples = waveforms.shape
        lengths = torch.full((batch,), samples) if lengths is None else lengths.cpu()
        if (
            lengths.shape != (batch,)
            or lengths.is_floating_point()
            or not ((lengths >= 0) & (lengths <= samples)).all()
        ):
            raise ValueError(f"lengths must give each of the {batch} waveforms from 0 to {samples} samples")
        # A DC offset would leak through the window into the lowest filters.
        offsets = zero_past(waveforms, lengths).sum(1, keepdim=True) / sent(
            lengths.clamp(min=1)[:, None], waveforms.device
        )
        waveforms, lengths = resample(waveforms - offsets, lengths, rate, self.settings.rate)
        if self.settings.pre_emphasis:
            waveforms = preemphasis(waveforms, self.settings.pre_emphasis)
        return self.spectrum(waveforms), self.spectrum.frame_counts(lengths)
