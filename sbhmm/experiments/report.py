"""Experiments' results as CSV files, figures and TensorBoard curves."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from sbhmm.evaluation.report import save_figure
from sbhmm.experiments.catalogue import EXPERIMENTS
from sbhmm.experiments.results import Result, verdict
from sbhmm.metrics.panels import Row, panels_figure, save_pdf
from sbhmm.writing import replacing_results

Cell = str | float

_MEASURES = ("chart", "quantity", "series", "x_label", "x", "estimate", "low", "high")
_CLAIMS = ("claim", "quantity", "claimed_smaller", "claimed_larger", "margin", "low", "high", "verdict")


def write_results(results: Mapping[str, Result], corpus: str, out_dir: Path) -> None:
    """Every file says which `corpus` it is from. Earlier results of other experiments stay."""
    earlier = [f"tensorboard/{name}/events.out.tfevents.*.experiment" for name in results]
    with replacing_results(out_dir, earlier) as folder:
        for name, result in results.items():
            _write_csv(folder / f"{name}.csv", corpus, _MEASURES, _measures(result))
            if result.claims:
                _write_csv(folder / f"{name}_claims.csv", corpus, _CLAIMS, _claims(result))
            rows = [Row(chart.paint, chart.heading, chart.x_label, chart.panels) for chart in result.charts]
            figure = panels_figure(rows, f"{EXPERIMENTS[name].title} ({corpus})")
            with SummaryWriter(folder / "tensorboard" / name, max_queue=1000, filename_suffix=".experiment") as board:
                _add_curves(result, corpus, board)
                save_figure(figure, name, folder, board)
            save_pdf(figure, folder / f"{name}.pdf")


def _measures(result: Result) -> Iterator[Sequence[Cell]]:
    for chart in result.charts:
        for quantity, series in chart.panels.items():
            for name, points in series.items():
                for x, estimate in points.items():
                    label = x if isinstance(x, int | float) else str(x)
                    yield chart.heading, quantity, name, chart.x_label, label, *estimate


def _claims(result: Result) -> Iterator[Sequence[Cell]]:
    for claim in result.claims:
        smaller, larger = claim.smaller.estimates(), claim.larger.estimates()
        for quantity, margin in claim.margins().items():
            yield claim.text, quantity, smaller[quantity].value, larger[quantity].value, *margin, verdict(margin)


def _write_csv(path: Path, corpus: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    # Without a byte-order mark, Excel garbles all but ASCII.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["corpus", *header])
        writer.writerows([_cell(each) for each in (corpus, *row)] for row in rows)


def _cell(value: Cell) -> Cell:
    if isinstance(value, str):
        # A spreadsheet would run a word or a file's name as a formula if it began like one.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if math.isnan(value) else round(value, 4)


def _add_curves(result: Result, corpus: str, board: SummaryWriter) -> None:
    """The step is x where that is a number, and otherwise its place in the chart."""
    for chart in result.charts:
        for quantity, series in chart.panels.items():
            for name, points in series.items():
                tag = "/".join(filter(None, [f"{corpus}: {quantity}", chart.heading, name]))
                for place, (x, estimate) in enumerate(points.items()):
                    step = round(x) if isinstance(x, int | float) else place
                    board.add_scalar(tag.encode(errors="replace").decode(), estimate.value, step)
