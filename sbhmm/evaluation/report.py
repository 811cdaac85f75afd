"""An evaluation's results as files, figures and TensorBoard records."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from torch.utils.tensorboard import SummaryWriter

from sbhmm.evaluation.summary import Summary
from sbhmm.evaluation.trials import Trials
from sbhmm.metrics import COSTS
from sbhmm.metrics.plots import det_figure, eer_against_snr_figure
from sbhmm.writing import replacing_results

# What an earlier evaluation may have left, and this one must not seem to have made.
_RESULTS = (
    *("scores.txt", "det.png", "eer_against_snr.png", "tensorboard/events.out.tfevents.*.evaluation"),
    *(f"snr_*/{name}" for name in ("scores.txt", "trials.txt", "metrics.json")),
)


def write_report(summaries: Sequence[Summary], about: Mapping[str, Any], title: str, out_dir: Path) -> None:
    """One condition's files go in `out_dir`. Several, which differ in SNR, get a folder each and a curve."""
    with (
        replacing_results(out_dir, _RESULTS) as folder,
        SummaryWriter(folder / "tensorboard", filename_suffix=".evaluation") as board,
    ):
        figures = [{"snr_db": each.trials.condition.snr_db} | each.metrics() for each in summaries]
        for summary, own in zip(summaries, figures, strict=True):
            own_folder = folder if len(summaries) == 1 else folder / f"snr_{own['snr_db']:g}"
            own_folder.mkdir(exist_ok=True)
            _write_trials(summary.trials, own_folder)
            _write_json({**about, **own}, own_folder)
            _record_scalars(summary, board)
        if len(summaries) > 1:
            _write_json({**about, **{name: [own[name] for own in figures] for name in figures[0]}}, folder)
        for name, figure in _figures(summaries, title).items():
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            pixels = np.asarray(canvas.buffer_rgba())
            imsave(folder / f"{name}.png", pixels, dpi=figure.dpi)
            board.add_image(name, pixels[..., :3], dataformats="HWC")


def _one_word(name: str) -> str:
    """Percent-encode the white space that would split a name across columns, and so the percent sign too."""
    return re.sub(r"[\s%]", lambda match: quote(match[0]), name)


def _write_trials(trials: Trials, folder: Path) -> None:
    speakers = [_one_word(name) for name in trials.speakers]
    with (
        (folder / "scores.txt").open("w", encoding="utf-8") as scores,
        (folder / "trials.txt").open("w", encoding="utf-8") as labels,
    ):
        for utterance, row, spoken_by in zip(
            trials.utterances, trials.scores, trials.spoken_by().tolist(), strict=True
        ):
            name = _one_word(utterance.id)
            scored = [(claimed, score) for claimed, score in enumerate(row.tolist()) if not math.isnan(score)]
            scores.write("".join([f"{speakers[claimed]} {name} {score:.9g}\n" for claimed, score in scored]))
            kinds = [(speakers[claimed], "target" if claimed == spoken_by else "nontarget") for claimed, _ in scored]
            labels.write("".join([f"{speaker} {name} {kind}\n" for speaker, kind in kinds]))


def _write_json(content: Mapping[str, Any], folder: Path) -> None:
    (folder / "metrics.json").write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _record_scalars(summary: Summary, board: SummaryWriter) -> None:
    """The step is the SNR, so TensorBoard draws each figure against it."""
    step = round(summary.trials.condition.snr_db or 0)
    for impostors, rates in summary.by_impostor().items():
        board.add_scalar(f"eer_percent/{impostors}", 100 * rates.curve.eer, step)
        for name, cost in COSTS.items():
            board.add_scalar(f"min_dcf_{name}/{impostors}", rates.curve.min_dcf(cost), step)


def _figures(summaries: Sequence[Summary], title: str) -> dict[str, Figure]:
    impostors = list(summaries[0].by_impostor())
    if not impostors:
        return {}
    if len(summaries) == 1:
        curves = {name: rates.curve for name, rates in summaries[0].by_impostor().items()}
        return {"det": det_figure(curves, f"{title}\n{summaries[0].trials.condition}")}
    rates = {name: [each.by_impostor()[name] for each in summaries] for name in impostors}
    hardest = impostors[-1]
    curves = {str(each.trials.condition): own.curve for each, own in zip(summaries, rates[hardest], strict=True)}
    series = {name: [(each.curve.eer, *each.interval) for each in own] for name, own in rates.items()}
    snrs = [each.trials.condition.snr_db or 0 for each in summaries]
    return {
        "det": det_figure(curves, f"{title}\n{hardest}"),
        "eer_against_snr": eer_against_snr_figure(snrs, series, f"{title}\n{summaries[0].trials.condition.noise.kind}"),
    }
