"""Figures for reports and papers. They use neither pyplot nor a layout engine, and change no global setting."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from sbhmm.errors import InputError
from sbhmm.metrics.curve import DetectionCurve

# Okabe and Ito's palette without its yellow, which is faint on white. Dashes and markers also survive a grey print.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX<>ph*"

_DET_TICKS_PERCENT = np.array([0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 90, 95, 98])
_DET_CELLS = 1000  # a drawn curve is right to one part in this many of an axis

_LEFT, _BOTTOM, _GAP, _TITLE_LINE = 0.75, 0.6, 0.15, 0.2  # inches
_TITLE_COLUMNS = 50
_CONFUSION_INCHES, _MOST_NAMES, _NAME_COLUMNS = 6.0, 100, 10

_deviate = np.vectorize(NormalDist().inv_cdf, otypes=[float])
_rate = np.vectorize(NormalDist().cdf, otypes=[float])


def det_figure(curves: Mapping[str, DetectionCurve], title: str) -> Figure:
    """DET curves on normal-deviate axes, each marked at its EER. A hollow marker is an EER beyond the axes, as 0 is."""
    if not curves:
        raise InputError("a DET plot needs at least one curve")
    ticks = _det_ticks(curves.values())
    positions = _deviate(ticks / 100)
    limits = positions[0], positions[-1]
    # The grid overshoots the frame, so that rates of 0 and 1, which have no deviate, are drawn out of sight.
    grid = _rate(np.linspace(limits[0] - 0.1, limits[1] + 0.1, _DET_CELLS))

    figure, axes = _blank("False accepts (%)", "Misses (%)")
    axes.set(xlim=limits, ylim=limits)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(positions, [f"{tick:g}" for tick in ticks])
    axes.plot(limits, limits, color="0.7", linewidth=0.6)

    legend = []
    for index, (name, curve) in enumerate(curves.items()):
        style = series_style(index)
        shown_eer = np.clip(curve.eer, ticks[0] / 100, ticks[-1] / 100)
        if shown_eer != curve.eer:
            style["markerfacecolor"] = "white"
        (line,) = axes.plot(*_deviate(_thinned(curve, grid)), **style)
        line.set_marker("")  # only the EER is marked
        (mark,) = axes.plot(*_deviate([shown_eer, shown_eer]), **style, clip_on=False, zorder=3)
        legend.append((mark, f"{name} (EER {100 * curve.eer:.3g}%)"))
    _finish(figure, axes, legend, title, width=4.2, height=4.2)
    return figure


def against_snr_figure(
    snr_db: Sequence[float],
    series: Mapping[str, Sequence[tuple[float, float, float]]],
    title: str,
    quantity: str = "Equal error rate",
) -> Figure:
    """A line and a confidence band for each series, which holds a (rate, low, high) for each SNR."""
    snr = np.asarray(snr_db, dtype=float)
    if snr.ndim != 1 or not snr.size or not np.isfinite(snr).all():
        raise InputError(f"snr_db must be one or more finite numbers, got {snr.tolist()}")
    if not series:
        raise InputError("a plot of EER against SNR needs at least one series")
    order = snr.argsort()

    figure, axes = _blank("Signal-to-noise ratio (dB)", f"{quantity} (%)")
    legend = []
    for index, (name, points) in enumerate(series.items()):
        if len(points) != len(snr) or any(np.shape(point) != (3,) for point in points):
            raise InputError(f"series {name!r} needs an (eer, low, high) for each of the {len(snr)} SNRs")
        eer, low, high = 100 * np.asarray(points)[order].T
        style = series_style(index)
        # A band over a single SNR has no area; its outline then serves as an error bar.
        outline = 0 if np.ptp(snr) else 8
        axes.fill_between(snr[order], low, high, color=style["color"], alpha=0.15, linewidth=outline)
        (line,) = axes.plot(snr[order], eer, **style, clip_on=False, zorder=3)
        legend.append((line, name))
    axes.set_ylim(bottom=0)
    axes.locator_params(steps=[1, 2, 5, 10])
    _finish(figure, axes, legend, title, width=4.6, height=3.3)
    return figure


def confusion_figure(counts: NDArray[np.intp], names: Sequence[str], title: str) -> Figure:
    """Who was chosen, as a share of each speaker's utterances. Right answers are blue and mistakes orange."""
    figure = Figure()
    figure.set_layout_engine("none")
    axes = figure.add_subplot(xlabel="Identified as", ylabel="Spoken by")
    shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
    right = np.eye(len(counts), dtype=bool)
    legend = []
    for label, cells, colour in (("right", right, _COLOURS[0]), ("wrong", ~right, _COLOURS[1])):
        rows, columns = (cells & (counts > 0)).nonzero()
        # A square's area is its share, and a whole row's fills the cell.
        side = max(0.9 * _CONFUSION_INCHES * 72 / len(counts), 2)
        axes.scatter(columns, rows, side**2 * shares[rows, columns] / 100, colour, marker="s", linewidths=0)
        legend.append((Line2D([], [], color=colour, marker="s", linestyle=""), label))
    axes.set(xlim=(-0.5, len(counts) - 0.5), ylim=(len(counts) - 0.5, -0.5))
    step = -(-len(names) // _MOST_NAMES)
    labels = [name if len(name) <= _NAME_COLUMNS else name[: _NAME_COLUMNS - 1] + "…" for name in names[::step]]
    text: dict[str, Any] = {"fontsize": 8 if len(labels) < 40 else 4.5, "parse_math": False, "usetex": False}
    axes.set_xticks(range(0, len(names), step), labels, rotation=90, **text)
    axes.set_yticks(range(0, len(names), step), labels, **text)
    _finish(figure, axes, legend, title, _CONFUSION_INCHES, _CONFUSION_INCHES, margin=0.5)
    figure.set_dpi(150)
    return figure


def _det_ticks(curves: Iterable[DetectionCurve]) -> NDArray[np.float64]:
    """The run of ticks that spans 2% to 40% at least, with room around every EER."""
    # A curve without errors asks for the smallest rate that its trials could have measured.
    eers = [100 * (curve.eer or 1 / max(curve.targets, curve.nontargets)) for curve in curves]
    lowest, highest = min(min(eers) / 10, 2), max(max(eers) + 30, 40)
    first = max(_DET_TICKS_PERCENT.searchsorted(lowest, side="right") - 1, 0)
    return _DET_TICKS_PERCENT[first : _DET_TICKS_PERCENT.searchsorted(highest) + 1]


def _thinned(curve: DetectionCurve, grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """The false-accept and miss rates wherever either passes a grid line.

    This also adds points across tied scores, where the curve is straight in rates but bent in deviates.
    """
    progress = curve.miss - curve.false_accept  # unlike either rate, it rises at every operating point
    stops = np.union1d(np.interp(grid, curve.miss, progress), np.interp(-grid, -curve.false_accept, progress))
    return np.clip([np.interp(stops, progress, rate) for rate in (curve.false_accept, curve.miss)], grid[0], grid[-1])


def series_style(index: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.4,
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 5.5,
    }


def _blank(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure()
    figure.set_layout_engine("none")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.grid(color="0.9", linewidth=0.6)
    axes.tick_params(labelsize=8)
    return figure, axes


def _finish(
    figure: Figure,
    axes: Axes,
    entries: Sequence[tuple[Line2D, str]],
    title: str,
    width: float,
    height: float,
    margin: float = 0,
) -> None:
    """Add the user's text, and size the figure around axes of `width` by `height` inches with the legend beside."""
    title_lines = textwrap.wrap(title, _TITLE_COLUMNS)
    axes.set_title("\n".join(title_lines), fontsize=11, parse_math=False, usetex=False)
    legend = axes.legend(
        [line for line, _ in entries],
        [""] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=9,
        handlelength=3.5,
    )
    # Labels go in afterwards: some versions of matplotlib drop those that start with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False, usetex=False)

    legend_box = legend.get_window_extent().transformed(figure.dpi_scale_trans.inverted())
    height = max(height, legend_box.height)
    left, bottom = _LEFT + margin, _BOTTOM + margin
    size = np.array([left + width + legend_box.width + _GAP, bottom + height + _TITLE_LINE * len(title_lines) + _GAP])
    figure.set_size_inches(*size)
    axes.set_position((left / size[0], bottom / size[1], width / size[0], height / size[1]))
