"""`evaluate.py` and `sbhmm evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from omegaconf import DictConfig
from rich import box
from rich.console import Console
from rich.table import Table

from sbhmm.audio import Noise
from sbhmm.cli.corpora import Corpus
from sbhmm.cli.options import parse_options
from sbhmm.cli.runs import new_run_folder, newest_model, require_writable, sweep_number
from sbhmm.errors import require
from sbhmm.evaluation import Condition, Summary, run_trials, summarise
from sbhmm.evaluation.report import write_report
from sbhmm.metrics import COSTS
from sbhmm.models import Origin, load_model

Decibels = Annotated[float, Meta(ge=-100, le=200)]


@dataclass(frozen=True)
class NoiseOptions:
    kind: str
    path: str | None = None


@dataclass(frozen=True)
class ScoringChanges:
    """None keeps the model's own setting."""

    normalisation: Literal["raw", "ucn", "dbsw"] | None
    cohort: int | None
    must_finish: bool | None


@dataclass(frozen=True)
class Options:
    data: Corpus
    noise: NoiseOptions
    snr: Decibels | Annotated[list[Decibels], Meta(min_length=1)]
    scoring: ScoringChanges
    model_path: str | None
    out_dir: str | None
    device: Literal["auto", "cpu", "cuda"]
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    task: str | None
    recipe: str | None
    bands: str | None


def run(config: DictConfig) -> None:
    options = parse_options(config, Options)
    require(options.device != "cuda", "device=cuda: this version has CPU kernels only, so use device=cpu")
    conditions = _conditions(options)
    path = Path(options.model_path).expanduser() if options.model_path else newest_model()
    model = load_model(path)
    origin = model.description.origin
    for name in ("task", "recipe", "bands"):
        asked, trained = getattr(options, name), getattr(origin, name)
        require(asked in (None, trained), f"{path}: trained with {name}={trained}, not {asked}: choose another model")
    changes = {name: value for name, value in asdict(options.scoring).items() if value is not None}
    scoring = replace(model.description.scoring, **changes)
    corpus = _corpus(options.data, origin)
    out_dir = _out_dir(config, options)

    print(f"Evaluating {'' if options.model_path else 'the newest model, '}{path}")
    summaries = [summarise(trials) for trials in run_trials(model, corpus.read(("test",)), conditions, scoring)]
    synthetic = "demo" in (corpus.kind, origin.data.get("kind"))
    title = f"{origin.bands}, {scoring.normalisation.upper()}" + (" (synthetic voices)" if synthetic else "")
    about = {"synthetic": synthetic, "model": str(path.absolute()), "data": asdict(corpus), "bands": origin.bands}
    about |= {"scoring": asdict(scoring), "noise": options.noise.kind, "seed": options.seed}
    write_report(summaries, about, title, out_dir)
    _show(summaries, title)
    if synthetic:
        print("Synthetic voices show that the code runs. These figures say nothing of accuracy on real speech.")
    print(f"Results are in {out_dir}")


def _conditions(options: Options) -> list[Condition]:
    kind, path = options.noise.kind, options.noise.path
    require(path or kind != "files", "noise=files needs noise.path=DIR")
    noise = Noise(kind, options.seed, Path(path).expanduser() if path else None)
    snrs = sorted(set(options.snr)) if isinstance(options.snr, list) else [options.snr]
    if noise.has_snr:
        return [Condition(noise, snr) for snr in snrs]
    require(len(snrs) == 1, f"noise={kind} has no SNR to vary: choose a noise, such as noise=pink")
    return [Condition(noise)]


def _corpus(given: Corpus, origin: Origin) -> Corpus:
    if given.kind:
        return given.located()
    trained = msgspec.convert(origin.data, Corpus)
    return replace(trained, path=given.path or trained.path).located()


def _out_dir(config: DictConfig, options: Options) -> Path:
    folder = Path(options.out_dir).expanduser() if options.out_dir else new_run_folder(f"evaluate-{options.noise.kind}")
    if options.out_dir and (number := sweep_number(config, "out_dir")) is not None:
        folder /= str(number)
    require_writable(folder)
    return folder


def _show(summaries: Sequence[Summary], title: str) -> None:
    for line in summaries[0].trials.duplicates.values():
        print(f"Left out: {line}")
    for line in summaries[0].trials.unscorable.values():
        print(f"Given the lowest score: {line}")
    table = Table("Noise", "Impostors", title=title, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("EER %", "95% interval", *(f"minDCF\n{name}" for name in COSTS), "Trials"):
        table.add_column(heading, justify="right")
    for summary in summaries:
        for impostors, rates in summary.by_impostor().items():
            curve, (low, high) = rates.curve, rates.interval
            interval = "too few voices" if (low, high) == (0, 1) else f"{100 * low:.1f} to {100 * high:.1f}"
            costs = (f"{curve.min_dcf(cost):.3f}" for cost in COSTS.values())
            cells = f"{100 * curve.eer:.2f}", interval, *costs, str(curve.targets + curve.nontargets)
            table.add_row(str(summary.trials.condition), impostors.split()[0], *cells)
    Console(markup=False).print(table if table.rows else "No error rates: they need both target and impostor trials.")
