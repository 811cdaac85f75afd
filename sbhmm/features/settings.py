"""What features to compute: as the user asks for them, and resolved for a model to keep."""

from dataclasses import dataclass
from typing import Literal

from sbhmm.errors import require
from sbhmm.features.bands import Bands, Stream
from sbhmm.features.spectra import davis_mermelstein

Kind = Literal["mfcc", "mfbo", "lpcc"]


@dataclass(frozen=True)
class FeatureSettings:
    """All that the front end needs, with no rule left to apply: a stored model's features can never drift."""

    kind: Kind
    rate: int
    frame_length: int
    hop_length: int
    pre_emphasis: float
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
    """Cepstra (`mfcc`) up to a full-band `order`, the filterbank's log outputs (`mfbo`), or LP mel-cepstra (`lpcc`).

    Linear prediction has `lp_order` over the full band, and `lp_band_order` over any part of it.
    """

    kind: Kind = "mfcc"
    rate: int = 8000
    frame_ms: float = 32
    hop_ms: float = 16
    pre_emphasis: float = 0
    order: int = 12
    lp_order: int = 32
    lp_band_order: int = 16

    def __post_init__(self) -> None:
        require(2000 <= self.rate <= 192_000, f"features.rate must be from 2000 to 192000 Hz, not {self.rate}")
        # Shorter frames would leave the narrowest filters without a bin of the spectrum.
        require(10 <= self.frame_ms <= 1000, f"features.frame_ms must be from 10 to 1000, not {self.frame_ms:g}")
        require(1 <= self.hop_ms <= 1000, f"features.hop_ms must be from 1 to 1000, not {self.hop_ms:g}")
        require(0 <= self.pre_emphasis <= 1, f"features.pre_emphasis must be from 0 to 1, not {self.pre_emphasis:g}")
        for name in ("order", "lp_order", "lp_band_order"):
            require(
                1 <= getattr(self, name) <= 256, f"features.{name} must be from 1 to 256, not {getattr(self, name)}"
            )

    def resolve(self, *layouts: Bands) -> FeatureSettings:
        """Several layouts give their streams side by side, to be trained and scored band by band."""
        corners = davis_mermelstein(self.rate)
        streams = tuple(stream for bands in layouts for stream in self._streams(bands, corners[1:-1]))
        frame_length, hop_length = (round(ms * self.rate / 1000) for ms in (self.frame_ms, self.hop_ms))
        return FeatureSettings(self.kind, self.rate, frame_length, hop_length, self.pre_emphasis, corners, streams)

    def _streams(self, bands: Bands, centres_hz: tuple[float, ...]) -> tuple[Stream, ...]:
        if self.kind == "lpcc":
            return bands.predictive_streams(self.rate / 2, self.lp_order, self.lp_band_order)
        return bands.streams(centres_hz, self.rate / 2, self.order if self.kind == "mfcc" else None)
