"""A figure of several panels, as wide as a page of a paper or one of its columns."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from sbhmm.metrics.charts import Painter, Series
from sbhmm.metrics.text import LITERAL, drawable

_PANEL_WIDTH, _LONE_PANEL_WIDTH, _LEGEND_WIDTH, _ROW_HEIGHT = 3.4, 5.2, 1.1, 3.1  # inches
_TITLE_COLUMNS = 76


class Row(NamedTuple):
    """A panel for each quantity, with one legend."""

    paint: Painter
    heading: str
    x_label: str
    quantities: Mapping[str, Series]


def panels_figure(rows: Sequence[Row], title: str) -> Figure:
    columns = max(1, *(len(row.quantities) for row in rows))
    width = max(columns * _PANEL_WIDTH, _LONE_PANEL_WIDTH) + _LEGEND_WIDTH
    figure = Figure((width, len(rows) * _ROW_HEIGHT + 0.3), dpi=150, layout="constrained")
    figure.suptitle(_wrapped(title, _TITLE_COLUMNS), fontsize=11, **LITERAL)
    grid = figure.add_gridspec(len(rows), columns)
    for place, row in enumerate(rows):
        for column, (quantity, series) in enumerate(row.quantities.items()):
            axes = figure.add_subplot(grid[place, column], axisbelow=True)
            axes.set_xlabel(row.x_label, fontsize=9)
            axes.set_ylabel(quantity, fontsize=9)
            axes.set_title(_wrapped(row.heading, _TITLE_COLUMNS // columns), fontsize=9, **LITERAL)
            axes.grid(color="0.9", linewidth=0.6)
            axes.tick_params(labelsize=8)
            axes.spines[["top", "right"]].set_visible(False)
            handles = row.paint(axes, series)
            if len(handles) > 1 and column == len(row.quantities) - 1:
                # Labels go in afterwards: some versions of matplotlib drop those that start with an underscore.
                blanks = [""] * len(handles)
                legend = axes.legend(
                    handles, blanks, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
                )
                for text, label in zip(legend.get_texts(), drawable(list(series)), strict=True):
                    text.set(text=textwrap.fill(label, 24), **LITERAL)
    return figure


def save_pdf(figure: Figure, path: Path) -> None:
    # Publishers refuse matplotlib's default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, metadata={"CreationDate": None})


def _wrapped(text: str, columns: int) -> str:
    return textwrap.fill(drawable([text])[0], columns)
