"""From a batch of waveforms to every stream's features."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from sbhmm.audio import resample
from sbhmm.errors import require
from sbhmm.features.bands import Bands, Stream
from sbhmm.features.cepstra import BandCepstra
from sbhmm.features.spectra import Filterbank, PowerSpectrum, davis_mermelstein
from sbhmm.ragged import zero_past

Kind = Literal["mfcc", "mfbo"]


@dataclass(frozen=True)
class FeatureSettings:
    """All that the front end needs, with no rule left to apply: a stored model's features can never drift."""

    kind: Kind
    rate: int
    frame_length: int
    hop_length: int
    corners_hz: tuple[float, ...]
    streams: tuple[Stream, ...]

    @property
    def centres_hz(self) -> tuple[float, ...]:
        return self.corners_hz[1:-1]

    @property
    def stream_sizes(self) -> tuple[int, ...]:
        return tuple(len(stream.coefficients) for stream in self.streams)


@dataclass(frozen=True)
class Analysis:
    """Cepstra (`mfcc`) up to a full-band `order`, or the filterbank's log outputs (`mfbo`)."""

    kind: Kind = "mfcc"
    rate: int = 8000
    frame_ms: float = 32
    hop_ms: float = 16
    order: int = 12

    def __post_init__(self) -> None:
        require(2000 <= self.rate <= 192_000, f"features.rate must be from 2000 to 192000 Hz, not {self.rate}")
        # Shorter frames would leave the narrowest filters without a bin of the spectrum.
        require(10 <= self.frame_ms <= 1000, f"features.frame_ms must be from 10 to 1000, not {self.frame_ms:g}")
        require(1 <= self.hop_ms <= 1000, f"features.hop_ms must be from 1 to 1000, not {self.hop_ms:g}")
        require(1 <= self.order <= 1000, f"features.order must be from 1 to 1000, not {self.order}")

    def resolve(self, bands: Bands) -> FeatureSettings:
        corners = davis_mermelstein(self.rate)
        streams = bands.streams(corners[1:-1], self.rate / 2, self.order if self.kind == "mfcc" else None)
        frame_length, hop_length = (round(ms * self.rate / 1000) for ms in (self.frame_ms, self.hop_ms))
        return FeatureSettings(self.kind, self.rate, frame_length, hop_length, corners, streams)


class Features(NamedTuple):
    """A batch of frames, with zeros past each item's length."""

    values: Float[Tensor, "batch frames dims"]
    lengths: Int[Tensor, " batch"]


class FrontEnd(nn.Module):
    """Differentiable, and the same for a clip alone as for that clip in any batch, whatever the padding holds."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__()
        self.settings = settings
        self.spectrum = PowerSpectrum(settings.frame_length, settings.hop_length)
        self.filterbank = Filterbank(settings.corners_hz, settings.rate, self.spectrum.fft_size)
        self.cepstra = BandCepstra(
            settings.streams, settings.centres_hz, "dct" if settings.kind == "mfcc" else "identity"
        )

    def forward(
        self, waveforms: Float[Tensor, "batch samples"], rate: int, lengths: Int[Tensor, " batch"] | None = None
    ) -> Features:
        if waveforms.ndim != 2 or not waveforms.is_floating_point():
            raise ValueError(
                f"waveforms must be (batch, samples) floats, not {tuple(waveforms.shape)} {waveforms.dtype}"
            )
        batch, samples = waveforms.shape
        lengths = torch.full((batch,), samples) if lengths is None else lengths
        if lengths.shape != (batch,) or not ((lengths >= 0) & (lengths <= samples)).all():
            raise ValueError(f"lengths must give each of the {batch} waveforms from 0 to {samples} samples")
        lengths = lengths.to(waveforms.device)
        # A DC offset would leak through the window into the lowest filters.
        offsets = zero_past(waveforms, lengths).sum(1, keepdim=True) / lengths.clamp(min=1)[:, None]
        waveforms, lengths = resample(waveforms - offsets, lengths, rate, self.settings.rate)
        frame_counts = self.spectrum.frame_counts(lengths)
        values = self.cepstra(self.filterbank(self.spectrum(waveforms)))
        return Features(zero_past(values, frame_counts), frame_counts)
