"""`train.py` and `sbhmm train`."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from sbhmm.cli.corpora import Corpus
from sbhmm.cli.hardware import Hardware
from sbhmm.cli.options import parse_options
from sbhmm.cli.runs import new_run_folder, require_writable, sweep_number
from sbhmm.data import Utterance
from sbhmm.errors import counted, require
from sbhmm.models import save_model
from sbhmm.scoring.judge import why_undecided
from sbhmm.team import Team
from sbhmm.training import Monitor, Recipe, train
from sbhmm.writing import refuse_to_overwrite


@dataclass(frozen=True)
class Options:
    data: Corpus
    model_path: str | None
    overwrite: bool
    resume: str | None


def run(config: DictConfig) -> None:
    options, recipe = parse_options(config, Options), parse_options(config, Recipe)
    hardware = parse_options(config, Hardware)
    path = _model_path(config, options, recipe.bands.name)
    resume = Path(options.resume) if options.resume else None
    if resume:
        require(recipe.scoring.weighting == "learned", "resume= goes on learning weights: add the weights= of that run")
        require(resume.is_file(), f"{resume}: no such checkpoint")
    corpus = options.data.located()
    hardware.run(
        partial(_train, corpus, corpus.read(("enroll", "background")), recipe, path, resume, options.overwrite)
    )


def _train(
    corpus: Corpus, takes: list[Utterance], recipe: Recipe, path: Path, resume: Path | None, overwrite: bool, team: Team
) -> None:
    model = train(takes, recipe, Monitor.beside(path, resume, team))
    if not team.leads:
        return
    description = model.description
    model.description = replace(description, origin=replace(description.origin, data=asdict(corpus)))
    save_model(model, path, overwrite)
    if recipe.bands.search:
        chosen = zip(description.features.streams, description.scoring.band_weights or (), strict=True)
        print("Chose the bands", ", ".join(f"{stream} (weight {weight:.2f})" for stream, weight in chosen))
    enrolled = counted(len(description.speakers), "synthetic voice" if corpus.kind == "demo" else "speaker")
    background = len(description.voices) - len(description.speakers)
    others = f", {counted(background, 'background voice')}" if background else ""
    units = counted(len(description.units), "word" if recipe.task == "verify" else "sound model")
    print(f"Trained {enrolled}{others} and {units}: {path}")
    if recipe.calibrate and (problem := why_undecided(description)):
        print(f"Note: {problem}")


def _model_path(config: DictConfig, options: Options, bands: str) -> Path:
    if options.model_path:
        path = Path(options.model_path)
        require(not path.is_dir(), f"{path} is a folder: model_path names the file to write")
        if (number := sweep_number(config, "model_path")) is not None:
            path = path.with_stem(f"{path.stem}-{number}")
    else:
        path = new_run_folder(f"train-{bands}") / "model.safetensors"
    require_writable(path.parent)
    if not options.overwrite:
        refuse_to_overwrite(path)
    return path
