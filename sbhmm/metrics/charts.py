"""Ways to paint series of estimates on a panel. Each series maps an x to a value and the ends of its interval."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator
from numpy.typing import NDArray

from sbhmm.metrics.plots import series_style
from sbhmm.metrics.text import LITERAL, drawable

Series = Mapping[str, Mapping[Any, tuple[float, float, float]]]
# It returns a line for each series that belongs in the legend.
Painter = Callable[[Axes, Series], list[Line2D]]

_LABEL_COLUMNS, _COLUMNS_PER_INCH = 24, 17
_STRETCHED_TICKS = (0, 50, 80, 90, 95, 98, 99, 100)


def lines(axes: Axes, series: Series) -> list[Line2D]:
    """Against a number. Series stand a little apart, so that their error bars don't hide each other."""
    ticks = sorted({x for points in series.values() for x in points})
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    gap = 0.035 * min(np.diff(ticks), default=1)
    return [_with_bars(axes, np.add(xs, gap * shift), ys, style) for xs, ys, style, shift in _each(series)]


def dots(axes: Axes, series: Series) -> list[Line2D]:
    """Against names."""
    names = list(dict.fromkeys(x for points in series.values() for x in points))
    labels = [textwrap.fill(label, _LABEL_COLUMNS) for label in drawable(names)]
    room = _COLUMNS_PER_INCH * axes.bbox.width / axes.figure.dpi / len(labels)
    crowded = any(len(line) > room for label in labels for line in label.split("\n"))
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(names)), labels, **LITERAL, **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.xaxis.grid(visible=False)
    gap = min(0.6 / len(series), 0.25)
    return [
        _with_bars(axes, np.array([names.index(x) for x in xs]) + gap * shift, ys, style | {"linestyle": ""})
        for xs, ys, style, shift in _each(series)
    ]


def dots_and_means(axes: Axes, series: Series) -> list[Line2D]:
    for _, (values, _, _), style, _ in _each(series):
        axes.axhline(values.mean(), color=style["color"], linestyle=style["linestyle"], linewidth=0.8)
    return dots(axes, series)


def stretched(paint: Painter, axes: Axes, series: Series) -> list[Line2D]:
    """Percentages, on a scale that gives the last few as much room as all the rest."""
    axes.set_yscale("function", functions=(lambda y: -np.arcsinh((100 - y) / 2), lambda z: 100 + 2 * np.sinh(z)))
    axes.yaxis.set_major_locator(FixedLocator(_STRETCHED_TICKS))
    return paint(axes, series)


def curves(axes: Axes, series: Series) -> list[Line2D]:
    """For points too many to mark."""
    handles = []
    for xs, (values, low, high), style, _ in _each(series):
        axes.fill_between(xs, low, high, color=style["color"], alpha=0.15, linewidth=0)
        style.update(marker="", linewidth=1.1)
        handles += axes.plot(xs, values, **style)
    axes.set_xlim(left=0)
    axes.margins(x=0)
    return handles


def spans(axes: Axes, series: Series) -> list[Line2D]:
    """Each x is a band, drawn flat from its `low_hz` to its `high_hz`."""
    handles = []
    for bands, ys, style, _ in _each(series):
        low_hz, high_hz = np.array([(band.low_hz, band.high_hz) for band in bands]).T
        axes.hlines(ys[0], low_hz, high_hz, colors=style["color"], linewidth=style["linewidth"])
        handles.append(_with_bars(axes, (low_hz + high_hz) / 2, ys, style | {"linestyle": ""}))
    axes.margins(x=0)
    return handles


def layout(corners_hz: Sequence[float], axes: Axes, series: Series) -> list[Line2D]:
    """A row of bands for each series, above triangular filters. Neighbours are staggered to show their overlap."""
    for first in range(len(corners_hz) - 2):
        axes.plot(corners_hz[first : first + 3], [-0.3, 0.5, -0.3], color="0.35", linewidth=0.7)
    for row, (bands, _, style, _) in enumerate(_each(series), 1):
        for place, band in enumerate(bands):
            height = row + (0.14 * (-1) ** (place + 1) if len(bands) > 1 else 0)
            axes.barh(height, band.high_hz - band.low_hz, 0.24, band.low_hz, color=style["color"])
    axes.set_yticks(range(len(series) + 1), ["Filters", *series])
    axes.set(xlim=(0, corners_hz[-1]), ylim=(-0.3, len(series) + 0.5), ylabel="")
    axes.yaxis.grid(visible=False)
    return []


def _each(series: Series) -> Iterator[tuple[list[Any], NDArray[np.float64], dict[str, Any], float]]:
    """Each series' xs; its values, lows and highs; its style; and its place, counted from the middle one."""
    for index, points in enumerate(series.values()):
        style = series_style(index) | {"markersize": 4.5}
        yield list(points), np.array(list(points.values())).T, style, index - (len(series) - 1) / 2


def _with_bars(axes: Axes, xs: NDArray[np.float64], ys: NDArray[np.float64], style: dict[str, Any]) -> Line2D:
    values, low, high = ys
    axes.vlines(xs, low, high, colors=style["color"], linewidth=0.9, alpha=0.55)
    return axes.plot(xs, values, **style, zorder=3)[0]
