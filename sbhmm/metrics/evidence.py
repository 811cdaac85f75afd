"""One trial in a figure: the spectrogram, the alignment and each band's evidence, over the same time."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from sbhmm.audio import Clip
from sbhmm.features import PowerSpectrum, Stream
from sbhmm.features.spectra import ENERGY_FLOOR
from sbhmm.metrics.plots import series_style
from sbhmm.metrics.text import LITERAL, drawable
from sbhmm.scoring.evidence import Evidence
from sbhmm.scoring.timeline import Timeline

_WIDTH, _SPECTROGRAM, _TIER, _BAND, _MARGINS = 9.0, 1.9, 0.25, 0.6, 1.3  # inches
_TITLE_COLUMNS = 100
# About how many letters of a tier's labels fit across the figure.
_TIER_COLUMNS = 90
_WINDOW_SECONDS, _HOP_SECONDS, _MOST_COLUMNS, _RANGE_DB = 0.02, 0.002, 3000, 70
_FOR, _AGAINST = (series_style(index)["color"] for index in range(2))
# Each band's mean ends this many points to the right of its panel.
_MEAN_POINTS = 34
_BESIDE: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "right", "fontsize": 9}


def evidence_figure(
    clip: Clip, timeline: Timeline, evidence: Evidence, streams: Sequence[Stream], title: str
) -> Figure:
    """Words that matplotlib's fonts lack become #1, #2 and so on, the same in the title as in the alignment."""
    title, *words = drawable([title, *(word.label for word in timeline.words)])
    heights = [_SPECTROGRAM, _TIER * (3 if timeline.phones else 2), *[_BAND] * len(streams)]
    figure = Figure((_WIDTH, sum(heights) + _MARGINS), dpi=150, layout="constrained")
    figure.suptitle(textwrap.fill(title, _TITLE_COLUMNS), fontsize=11, **LITERAL)
    spectrogram, alignment, *bands = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _draw_spectrogram(spectrogram, clip, max(stream.high_hz for stream in streams))
    _draw_alignment(alignment, timeline, words)
    _draw_bands(bands, evidence, streams, [edge for word in timeline.words for edge in (word.start, word.end)])
    bands[-1].set_xlabel("Time (s)", fontsize=9)
    bands[-1].set_xlim(0, clip.seconds)
    figure.align_ylabels(bands)
    for axes in figure.axes:
        axes.tick_params(labelsize=8)
    return figure


def _draw_spectrogram(axes: Axes, clip: Clip, top_hz: float) -> None:
    length = round(_WINDOW_SECONDS * clip.rate)
    hop = max(round(_HOP_SECONDS * clip.rate), len(clip.samples) // _MOST_COLUMNS)
    spectrum = PowerSpectrum(length, hop, lags=length, window="hann")
    # Half a window of padding centres the first column on time 0.
    power = spectrum(torch.tensor(np.pad(clip.samples - clip.samples.mean(), length // 2)))
    levels = 10 * (power + ENERGY_FLOOR).log10().numpy().T
    extent = (-hop / 2 / clip.rate, (len(power) - 0.5) * hop / clip.rate, 0, clip.rate / 2000)
    peak = levels.max()
    axes.imshow(levels, "Greys", aspect="auto", origin="lower", extent=extent, vmin=peak - _RANGE_DB, vmax=peak)
    axes.set_ylim(0, top_hz / 1000)
    axes.set_ylabel("Frequency (kHz)", fontsize=9)


def _draw_alignment(axes: Axes, timeline: Timeline, words: Sequence[str]) -> None:
    labels = {
        "words": words,
        "phones": drawable([phone.label for phone in timeline.phones]),
        "states": [state.label.rpartition(".")[2] for state in timeline.states],
    }
    tiers = {name: intervals for name, intervals in timeline.tiers.items() if intervals}
    for row, (name, intervals) in enumerate(tiers.items()):
        spans = [(start, end - start) for start, end, _ in intervals]
        axes.broken_barh(spans, (row - 0.45, 0.9), facecolor="0.92", edgecolor="0.55", linewidth=0.5)
        for (start, seconds), label in zip(spans, labels[name], strict=True):
            if name == "words" or len(label) <= _TIER_COLUMNS * seconds / timeline.seconds:
                axes.text(start + seconds / 2, row, label, ha="center", va="center_baseline", fontsize=8, **LITERAL)
    axes.set_yticks(range(len(tiers)), [name.capitalize() for name in tiers])
    axes.set(ylim=(len(tiers) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)


def _draw_bands(panels: Sequence[Axes], evidence: Evidence, streams: Sequence[Stream], marks: Sequence[float]) -> None:
    """A system's bands share a scale, and lie as in the spectrogram, the highest on top."""
    nats, spans = evidence.nats.numpy(force=True), evidence.spans.numpy(force=True)
    systems = np.array([stream.system for stream in streams])
    order = sorted(range(len(streams)), key=lambda index: (streams[index].system, -streams[index].low_hz))
    for axes, index in zip(panels, order, strict=True):
        stream, last = streams[index], axes is panels[-1]
        reach = float(np.abs(nats[:, systems == stream.system]).max()) or 1.0
        _draw_bars(axes, spans, nats[:, index])
        axes.vlines(marks, -reach, reach, color="0.75", linewidth=0.5, zorder=0)
        axes.set_ylim(-reach, reach)
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], symmetric=True))
        system = f"\n{stream.system}-band system" if stream.system > 1 else ""
        axes.set_ylabel(f"{stream}{system}", rotation=0, ha="right", va="center", fontsize=8)
        axes.spines[["top", "right"] if last else ["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(axis="x", bottom=last)
    panels[0].set_title(
        "Evidence in nats a frame: blue for the claimed speaker, orange against", loc="left", fontsize=9
    )
    panels[0].annotate("Mean", (1, 1), (_MEAN_POINTS, 6), **_BESIDE)


def _draw_bars(axes: Axes, spans: NDArray[np.float64], nats: NDArray[np.float32]) -> None:
    # Each frame's bar returns to 0, so that nothing is drawn across frames that were dropped.
    times, heights = spans.repeat(2, axis=1).ravel(), np.outer(nats, [0, 1, 1, 0]).ravel()
    axes.fill_between(times, heights.clip(min=0), color=_FOR, linewidth=0)
    axes.fill_between(times, heights.clip(max=0), color=_AGAINST, linewidth=0)
    axes.axhline(0, color="0.55", linewidth=0.5)
    mean, colour = f"{nats.mean():+.2f}".replace("-", "−"), _FOR if nats.mean() > 0 else _AGAINST
    axes.annotate(mean, (1, 0.5), (_MEAN_POINTS, 0), va="center", color=colour, **_BESIDE)
