"""Band systems as data: full band, SB, SSFCS and MSBSA are four lists of streams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from sbhmm.errors import require

# Its edges in Hz, and the coefficients that it keeps.
_Band = tuple[float, float, tuple[int, ...]]


@dataclass(frozen=True)
class Stream:
    """A frequency span, the coefficients kept from it, and its weight in a frame's score.

    `system` is the number of bands in the system that it belongs to: 1 for the full band or its supplement.
    """

    system: int
    low_hz: float
    high_hz: float
    coefficients: tuple[int, ...]
    exponent: float
    training_exponent: float

    def __str__(self) -> str:
        return f"{self.low_hz:.0f}-{self.high_hz:.0f} Hz"

    def filters(self, centres_hz: Sequence[float]) -> list[int]:
        """The filters whose centres lie in the span."""
        return [index for index, centre in enumerate(centres_hz) if self.low_hz <= centre < self.high_hz]


@dataclass(frozen=True)
class Bands:
    """How to split the spectrum: into each number of equal bands in `systems`, or else at the edges `hz`.

    `supplement` adds the full-band cepstra that no band accounts for, with 1 − `alpha` of the weight. `beta` shares
    out the rest among the systems. `g` (one a system) and `h` (one a stream) weigh training, as in eq. A.10, with
    the supplement last. `coefficients` chooses the cepstra that a system's bands keep. With `search`, training
    chooses up to that many bands, with edges from among `hz`.
    """

    systems: tuple[int, ...] = (1,)
    hz: tuple[float, ...] | None = None
    supplement: bool = False
    alpha: float = 0.5
    beta: tuple[float, ...] | None = None
    g: tuple[float, ...] | None = None
    h: tuple[float, ...] | None = None
    coefficients: dict[int, tuple[int, ...]] = field(default_factory=dict)
    search: int = 0

    def __post_init__(self) -> None:
        distinct = len(set(self.systems)) == len(self.systems)
        require(self.systems and min(self.systems) >= 1 and distinct, "bands.systems must list distinct band counts")
        require(0 <= self.alpha <= 1, f"bands.alpha must lie between 0 and 1, not {self.alpha}")
        if self.hz is not None:
            rising = len(self.hz) > 1 and self.hz[0] >= 0 and all(low < high for low, high in pairwise(self.hz))
            require(rising, f"bands.hz must list two or more rising edges from 0 Hz up, not {list(self.hz)}")
            require(self.systems == (1,) and not self.supplement, "bands.hz can't go with systems or a supplement")
        require(self.search >= 0 and (self.hz or not self.search), "bands.search needs edges to try, in bands.hz")
        for system, kept in self.coefficients.items():
            require(system in self._sizes, f"bands.coefficients names system {system}, which isn't in use")
            valid = kept and min(kept) >= 0 and len(set(kept)) == len(kept)
            require(valid, f"bands.coefficients for system {system} must list distinct cepstra, not {list(kept)}")

    @property
    def _sizes(self) -> tuple[int, ...]:
        return self.systems if self.hz is None else (len(self.hz) - 1,)

    @property
    def name(self) -> str:
        if self.hz is not None:
            return "search" if self.search else "edges"
        if len(self.systems) == 1:
            return "full" if self.systems == (1,) else f"{'ssfcs' if self.supplement else 'sb'}_{self.systems[0]}"
        if self.coefficients == {2: (1, 5), 3: (1, 2, 3), 4: (1, 2, 3)}:
            return "msbsa_disjoint"
        first, last = self.systems[0], self.systems[-1]
        consecutive = self.systems == tuple(range(first, last + 1))
        return f"msbsa_{first}_{last}" if consecutive else "msbsa_" + "+".join(map(str, self.systems))

    def streams(
        self, centres_hz: Sequence[float], nyquist_hz: float, order: int | None, energy: bool = False
    ) -> tuple[Stream, ...]:
        """Lay the bands over a filterbank. They keep cepstra up to a full-band `order`, or all filter outputs."""
        require(order or not self.supplement, "a supplement is made of cepstra: use features.kind=mfcc or other bands")
        systems = [self._system(size, centres_hz, nyquist_hz, order, energy) for size in self._sizes]
        return self._weighted(systems, nyquist_hz, order, len(centres_hz))

    def predictive_streams(self, nyquist_hz: float, order: int, band_order: int) -> tuple[Stream, ...]:
        """Bands for linear prediction, of equal width in Hz. Each keeps as many cepstra as its order."""
        require(
            len(self.systems) == 1 and not self.supplement,
            "SSFCS and MSBSA are not defined for LP features: choose bands=full, sb_N or edges, or features.kind=mfcc",
        )
        require(not self.coefficients, "bands.coefficients can't go with LP features: set features.lp_band_order")
        size = self._sizes[0]
        edges = self._edges(nyquist_hz) or [nyquist_hz * edge / size for edge in range(size + 1)]
        kept = tuple(range(1, 1 + (order if list(edges) == [0, nyquist_hz] else band_order)))
        return self._weighted([[(float(low), float(high), kept) for low, high in pairwise(edges)]], nyquist_hz)

    def _edges(self, nyquist_hz: float) -> tuple[float, ...]:
        for edge in self.hz or ():
            require(edge <= nyquist_hz, f"the edge at {edge:g} Hz is above the Nyquist frequency, {nyquist_hz:g} Hz")
        return self.hz or ()

    def _weighted(
        self, systems: list[list[_Band]], nyquist_hz: float, order: int | None = None, filters: int = 0
    ) -> tuple[Stream, ...]:
        shares = _weights("beta", self.beta, len(systems), "systems")
        shares = [share / sum(shares) for share in shares]
        if order and self.supplement:
            # Eq. 20: cepstrum p of an S-band system stands for full-band cepstrum S × p.
            covered = {len(system) * p for system in systems for _, _, kept in system for p in kept}
            if missing := tuple(n for n in range(1, order + 1) if n not in covered):
                _require_filters(0, nyquist_hz, missing, filters)
                systems.append([(0.0, nyquist_hz, missing)])
                shares = [*(self.alpha * share for share in shares), 1 - self.alpha]
        g = _weights("g", self.g, len(systems), "systems")
        h = iter(_weights("h", self.h, sum(map(len, systems)), "streams"))
        return tuple(
            Stream(len(system), *band, share / len(system), weight * next(h) / (len(systems) * len(system)))
            for system, share, weight in zip(systems, shares, g, strict=True)
            for band in system
        )

    def _system(
        self, size: int, centres_hz: Sequence[float], nyquist_hz: float, order: int | None, energy: bool
    ) -> list[_Band]:
        bands = []
        for low, high in list(pairwise(self._edges(nyquist_hz))) or _equal_spans(size, centres_hz, nyquist_hz):
            filters = sum(low <= centre < high for centre in centres_hz)
            if order is None:
                kept = tuple(range(filters))
            else:
                # A band keeps the detail that the full band's cepstra would see in it.
                last = order // size if self.hz is None else order * filters // len(centres_hz)
                kept = self.coefficients.get(size, tuple(range(0 if energy else 1, last + 1)))
            _require_filters(low, high, kept, filters)
            bands.append((float(low), float(high), kept))
        return bands


def _require_filters(low_hz: float, high_hz: float, kept: tuple[int, ...], filters: int) -> None:
    wanted = f"c{max(kept)}" if kept else "any coefficient"
    problem = f"the band {low_hz:.0f}-{high_hz:.0f} Hz is too narrow for {wanted}: it has {filters} filter(s)"
    require(kept and max(kept) < filters, problem)


def _equal_spans(size: int, centres_hz: Sequence[float], nyquist_hz: float) -> list[tuple[float, float]]:
    """Spans of equally many filters, spread evenly, with edges midway between filters."""
    require(size <= len(centres_hz), f"{size} bands are too narrow: there are only {len(centres_hz)} filters")
    width = math.ceil(len(centres_hz) / size)
    edges = [0.0, *((below + above) / 2 for below, above in pairwise(centres_hz)), nyquist_hz]
    starts = (round(band * (len(centres_hz) - width) / max(size - 1, 1)) for band in range(size))
    return [(edges[start], edges[start + width]) for start in starts]


def _weights(name: str, given: tuple[float, ...] | None, count: int, things: str) -> list[float]:
    if given is None:
        return [1.0] * count
    require(len(given) == count, f"bands.{name} needs a weight for each of the {count} {things}, not {len(given)}")
    require(min(given) >= 0 and 0 < sum(given) < math.inf, f"bands.{name} must be finite, not negative and not all 0")
    return list(given)
