"""An evaluation's results as files, figures and TensorBoard records."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from torch.utils.tensorboard import SummaryWriter

from sbhmm.data import encode_name
from sbhmm.errors import require
from sbhmm.evaluation.summary import Identification, Summary, Verification
from sbhmm.evaluation.trials import Trials
from sbhmm.metrics.plots import against_snr_figure, confusion_figure, det_figure
from sbhmm.writing import replacing_results

# What an earlier evaluation may have left, and this one must not seem to have made.
_RESULTS = (
    *("scores.txt", "trials.txt", "wrong_phrase_scores.txt", "tensorboard/events.out.tfevents.*.evaluation"),
    *("det.png", "eer_against_snr.png", "confusion.png", "accuracy_against_snr.png"),
    *(f"snr_*/{name}" for name in ("scores.txt", "trials.txt", "wrong_phrase_scores.txt", "metrics.json")),
)


def require_room_for(trial_list: Path, out_dir: Path) -> None:
    """A list that stays in `out_dir` can stand in for `trials.txt`, but for no other result."""
    others = (path for pattern in (*_RESULTS, "metrics.json") for path in out_dir.glob(pattern))
    in_the_way = trial_list.resolve() in {path.resolve() for path in others if path.name != "trials.txt"}
    require(not in_the_way, f"{trial_list}: a result would take this file's place: rename it, or change out_dir")


def write_report(
    summaries: Sequence[Summary], about: Mapping[str, Any], title: str, out_dir: Path, keep: Path | None = None
) -> None:
    """One condition's files go in `out_dir`. Several, which differ in SNR, get a folder each and a curve."""
    with (
        replacing_results(out_dir, _RESULTS, keep) as folder,
        SummaryWriter(folder / "tensorboard", filename_suffix=".evaluation") as board,
    ):
        figures = [_metrics(each) for each in summaries]
        for summary, own in zip(summaries, figures, strict=True):
            own_folder = folder if len(summaries) == 1 else folder / f"snr_{own['snr_db']:g}"
            own_folder.mkdir(exist_ok=True)
            _write_trials(summary.trials, own_folder)
            if summary.trials.wrong_phrases:
                _write_wrong_phrases(summary.trials.wrong_phrases, own_folder)
            _write_json({**about, **own}, own_folder)
            for name, value in summary.scalars().items():
                # The step is the SNR, so TensorBoard draws each figure against it.
                board.add_scalar(name, value, round(own["snr_db"] or 0))
        if len(summaries) > 1:
            _write_json({**about, **{name: [own[name] for own in figures] for name in figures[0]}}, folder)
        plots = _detection_plots([each for each in summaries if isinstance(each, Verification)], title)
        plots |= _identification_plots([each for each in summaries if isinstance(each, Identification)], title)
        for name, figure in plots.items():
            save_figure(figure, name, folder, board)


def save_figure(figure: Figure, name: str, folder: Path, board: SummaryWriter) -> None:
    """Draw it once, for a PNG file and for TensorBoard."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())
    imsave(folder / f"{name}.png", pixels, dpi=figure.dpi)
    board.add_image(name, pixels[..., :3], dataformats="HWC")


def _metrics(summary: Summary) -> dict[str, Any]:
    trials = summary.trials
    named = {"unscorable": trials.unscorable, "duplicates": trials.duplicates}
    return {"snr_db": trials.condition.snr_db} | summary.metrics() | named


def _write_trials(trials: Trials, folder: Path) -> None:
    speakers = [encode_name(name) for name in trials.speakers]
    true_speakers = trials.spoken_by().tolist()
    with (
        (folder / "scores.txt").open("w", encoding="utf-8") as scores,
        (folder / "trials.txt").open("w", encoding="utf-8") as labels,
    ):
        for row, columns in trials.in_order():
            name, spoken_by = encode_name(trials.utterances[row].id), true_speakers[row]
            own = zip(columns, trials.scores[row, columns].tolist(), strict=True)
            scored = [(claimed, score) for claimed, score in own if not math.isnan(score)]
            scores.write("".join([f"{speakers[claimed]} {name} {score:.9g}\n" for claimed, score in scored]))
            kinds = [(speakers[claimed], "target" if claimed == spoken_by else "nontarget") for claimed, _ in scored]
            labels.write("".join([f"{speaker} {name} {kind}\n" for speaker, kind in kinds]))


def _write_wrong_phrases(trials: Trials, folder: Path) -> None:
    lines = [
        f"{encode_name(test.speaker)} {encode_name(test.id)} {encode_name(test.text)} {score:.9g}\n"
        for test, score in zip(trials.utterances, trials.own_scores().tolist(), strict=True)
        if not math.isnan(score)
    ]
    (folder / "wrong_phrase_scores.txt").write_text("".join(lines), encoding="utf-8")


def _write_json(content: Mapping[str, Any], folder: Path) -> None:
    (folder / "metrics.json").write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _identification_plots(summaries: Sequence[Identification], title: str) -> dict[str, Figure]:
    results = [each.results for each in summaries if each.results]
    if not results:
        return {}
    trials = summaries[0].trials
    if len(summaries) == 1:
        return {"confusion": confusion_figure(results[0].confusions(), trials.speakers, f"{title}, {trials.condition}")}
    snrs = [each.trials.condition.snr_db or 0 for each in summaries]
    series = {trials.condition.noise.kind: [(each.accuracy(), *each.interval()) for each in results]}
    return {"accuracy_against_snr": against_snr_figure(snrs, series, title, "Identified")}


def _detection_plots(summaries: Sequence[Verification], title: str) -> dict[str, Figure]:
    impostors = list(summaries[0].by_impostor()) if summaries else []
    if not impostors:
        return {}
    if len(summaries) == 1:
        curves = {name: rates.curve for name, rates in summaries[0].by_kind().items()}
        return {"det": det_figure(curves, f"{title}, {summaries[0].trials.condition}")}
    rates = {name: [each.by_impostor()[name] for each in summaries] for name in impostors}
    hardest = impostors[-1]
    curves = {str(each.trials.condition): own.curve for each, own in zip(summaries, rates[hardest], strict=True)}
    series = {name: [(each.curve.eer, *each.interval) for each in own] for name, own in rates.items()}
    snrs = [each.trials.condition.snr_db or 0 for each in summaries]
    return {
        "det": det_figure(curves, f"{title}, {hardest}"),
        "eer_against_snr": against_snr_figure(snrs, series, f"{title}, {summaries[0].trials.condition.noise.kind}"),
    }
