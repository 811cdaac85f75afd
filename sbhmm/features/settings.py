"""What features to compute: as the user asks for them, and resolved for a model to keep."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.errors import require
from sbhmm.features.bands import Bands, Stream
from sbhmm.features.spectra import Window, davis_mermelstein, mel_spaced

Kind = Literal["mfcc", "mfbo", "lpcc"]

# Far above any real use. They bound what a model file's header can make the front end allocate.
_MOST_FILTERS, _MOST_STREAMS, _MOST_COEFFICIENTS, _MOST_SPECTRAL_WEIGHTS = 256, 1024, 2**14, 2**23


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
    deltas: int = 0
    energy: bool = False
    speech_margin: int | None = None
    window: Window = "hamming"

    def __post_init__(self) -> None:
        _check_shared(self)
        sizes, filters = [len(stream.coefficients) for stream in self.streams], len(self.centres_hz)
        for name, value, least, most in (
            ("samples in a frame", self.frame_length, self.rate // 100, self.rate),
            ("samples in a hop", self.hop_length, self.rate // 1000, self.rate),
            ("frames of margin", self.speech_margin or 0, 0, 10_000),
            ("filters", filters, 1, _MOST_FILTERS),
            ("streams", len(sizes), 1, _MOST_STREAMS),
            *(("coefficients in a stream", size, 1, _MOST_FILTERS) for size in sizes),
            ("coefficients", sum(sizes), 1, _MOST_COEFFICIENTS),
        ):
            require(least <= value <= most, f"the features must have from {least} to {most} {name}, not {value}")
        require(all(low < high for low, high in pairwise(self.corners_hz)), "the filters' corners must rise")
        # Each filter weighs a frame's whole spectrum, and so does each lag of linear prediction.
        weights = self.frame_length * (filters + sum(sizes) * (self.kind == "lpcc"))
        require(weights <= _MOST_SPECTRAL_WEIGHTS, "the features need shorter frames, or fewer filters or coefficients")

    @property
    def centres_hz(self) -> tuple[float, ...]:
        return self.corners_hz[1:-1]

    @property
    def stream_sizes(self) -> tuple[int, ...]:
        return tuple(len(stream.coefficients) * (2 if self.deltas else 1) for stream in self.streams)

    def band_averages(self) -> Float[Tensor, "filters streams"]:
        """A matrix that takes the mean of each stream's filters."""
        averaging = torch.zeros(len(self.centres_hz), len(self.streams))
        for index, stream in enumerate(self.streams):
            filters = stream.filters(self.centres_hz)
            require(filters, f"the band {stream} is too narrow for SNR weights: it has no filter")
            averaging[filters, index] = 1 / len(filters)
        return averaging


@dataclass(frozen=True)
class Analysis:
    """Cepstra (`mfcc`) up to a full-band `order`, the filterbank's log outputs (`mfbo`), or LP mel-cepstra (`lpcc`).

    Linear prediction has `lp_order` over the full band, and `lp_band_order` over any part of it. `filters` is a
    number of mel filters, or None for Davis and Mermelstein's. `deltas` is how many frames on each side give a
    coefficient's slope. `energy` keeps each band's c₀, relative to the utterance's speech level. `speech_margin_ms`
    drops the frames further than that from speech. With `follow_audio`, training lowers `rate` to that of its takes.
    """

    kind: Kind = "mfcc"
    rate: int = 8000
    frame_ms: float = 32
    hop_ms: float = 16
    window: Window = "hamming"
    pre_emphasis: float = 0
    order: int = 12
    lp_order: int = 32
    lp_band_order: int = 16
    filters: int | None = None
    deltas: int = 0
    energy: bool = False
    speech_margin_ms: float | None = None
    follow_audio: bool = False

    def __post_init__(self) -> None:
        _check_shared(self)
        # Shorter frames would leave the narrowest filters without a bin of the spectrum.
        require(10 <= self.frame_ms <= 1000, f"features.frame_ms must be from 10 to 1000, not {self.frame_ms:g}")
        require(1 <= self.hop_ms <= 1000, f"features.hop_ms must be from 1 to 1000, not {self.hop_ms:g}")
        for name in ("order", "lp_order", "lp_band_order"):
            require(
                1 <= getattr(self, name) <= 256, f"features.{name} must be from 1 to 256, not {getattr(self, name)}"
            )
        require(
            self.filters is None or 2 <= self.filters <= _MOST_FILTERS,
            f"features.filters must be from 2 to {_MOST_FILTERS}",
        )
        require(0 <= (self.speech_margin_ms or 0) <= 10_000, "features.speech_margin_ms must be from 0 to 10000")

    def resolve(self, *layouts: Bands) -> FeatureSettings:
        """Several layouts give their streams side by side, to be trained and scored band by band."""
        corners = davis_mermelstein(self.rate)
        if self.filters:
            fractions = torch.linspace(0, 1, self.filters + 2, dtype=torch.float64)
            corners = tuple(mel_spaced(0, self.rate / 2, fractions).round(decimals=3).tolist())
        streams = tuple(stream for bands in layouts for stream in self._streams(bands, corners[1:-1]))
        frame_length, hop_length = (round(ms * self.rate / 1000) for ms in (self.frame_ms, self.hop_ms))
        margin = None if self.speech_margin_ms is None else round(self.speech_margin_ms / self.hop_ms)
        return FeatureSettings(
            self.kind,
            self.rate,
            frame_length,
            hop_length,
            self.pre_emphasis,
            corners,
            streams,
            self.deltas,
            self.energy,
            margin,
            self.window,
        )

    def _streams(self, bands: Bands, centres_hz: tuple[float, ...]) -> tuple[Stream, ...]:
        if self.kind == "lpcc":
            return bands.predictive_streams(self.rate / 2, self.lp_order, self.lp_band_order)
        return bands.streams(centres_hz, self.rate / 2, self.order if self.kind == "mfcc" else None, self.energy)


def _check_shared(settings: Analysis | FeatureSettings) -> None:
    rate, emphasis, deltas = settings.rate, settings.pre_emphasis, settings.deltas
    require(2000 <= rate <= 192_000, f"features.rate must be from 2000 to 192000 Hz, not {rate}")
    require(0 <= emphasis <= 1, f"features.pre_emphasis must be from 0 to 1, not {emphasis:g}")
    require(0 <= deltas <= 20, f"features.deltas must be from 0 to 20 frames, not {deltas}")
    require(
        settings.kind != "lpcc" or not (deltas or settings.energy),
        "features.kind=lpcc can't go with features.deltas or features.energy: use recipe=paper",
    )
