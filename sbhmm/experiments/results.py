"""What an experiment comes to: charts of measures, and the paper's claims about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from sbhmm.experiments.measures import Estimate, Measure
from sbhmm.metrics.charts import Painter

Verdict = Literal["held", "reversed", "undecided"]

# Means of equal rates can differ by rounding, which must not decide a claim.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Chart:
    """Each series' measure at each x. It is drawn as a row of panels, one for each quantity."""

    paint: Painter
    x_label: str
    series: Mapping[str, Mapping[Any, Measure]]
    heading: str = ""

    @cached_property
    def panels(self) -> dict[str, dict[str, dict[Any, Estimate]]]:
        """By quantity, series and x."""
        panels: dict[str, dict[str, dict[Any, Estimate]]] = {}
        for name, points in self.series.items():
            for x, measure in points.items():
                for quantity, estimate in measure.estimates().items():
                    panels.setdefault(quantity, {}).setdefault(name, {})[x] = estimate
        return panels


@dataclass(frozen=True)
class Claim:
    """A statement that is true if `smaller` is less than `larger`."""

    text: str
    smaller: Measure
    larger: Measure

    def margins(self) -> dict[str, Estimate]:
        return (self.larger - self.smaller).estimates()


def verdict(margin: Estimate) -> Verdict:
    """Decided only where the whole interval lies on one side of zero."""
    if margin.low > _ROUNDING:
        return "held"
    return "reversed" if margin.high < -_ROUNDING else "undecided"


@dataclass(frozen=True)
class Result:
    charts: Sequence[Chart]
    claims: Sequence[Claim] = ()
