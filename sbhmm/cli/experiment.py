"""`experiment=NAME`, as an option of either command."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from hydra.errors import HydraException
from msgspec import Meta
from omegaconf import DictConfig

from sbhmm.cli.corpora import Corpus
from sbhmm.cli.evaluate import Decibels
from sbhmm.cli.options import parse_options
from sbhmm.cli.recipes import load_recipe
from sbhmm.cli.runs import results_folder
from sbhmm.errors import InputError, require
from sbhmm.experiments import EXPERIMENTS, Lab, Result, Setup, plan
from sbhmm.experiments.catalogue import require_known
from sbhmm.experiments.report import write_results
from sbhmm.experiments.results import verdict
from sbhmm.training import Recipe

_CHANGEABLE = ("features", "bands", "training", "scoring", "vowels")


@dataclass(frozen=True)
class _Recordings:
    path: str | None


@dataclass(frozen=True)
class Options:
    experiment: str | Annotated[list[str], Meta(min_length=1)]
    data: Corpus
    lexicon: str | None
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    noise: _Recordings
    snr: Decibels
    burst_snrs: Annotated[list[Decibels], Meta(min_length=1)]
    recipe: Literal["paper"]
    verify: dict[str, Any]
    identify: dict[str, Any]


def run(config: DictConfig) -> None:
    options = parse_options(config, Options)
    asked = [options.experiment] if isinstance(options.experiment, str) else options.experiment
    require_known(asked)
    setup, out_dir = _setup(options), results_folder(config, "experiment")
    lab = Lab(setup, options.data.located().read(("enroll", "test", "background")))
    names, skipped = plan(lab, asked)
    for name, reason in skipped.items():
        print(f"Skipped {name}: {reason}")

    corpus, results = _name(options.data), {}
    for name in names:
        print(f"{name}: {EXPERIMENTS[name].title} ({corpus})", flush=True)
        results[name] = EXPERIMENTS[name].run(lab)
        _show_verdicts(results[name])
    write_results(results, corpus, out_dir)
    for line in lab.listening.duplicates.values():
        print(f"Left out: {line}")
    for line in lab.unscorable.values():
        print(f"Given the lowest score: {line}")
    if options.data.kind == "demo":
        print("Synthetic voices show that the code runs. These figures say nothing of the papers' claims.")
    print(f"Results are in {out_dir}")


def _setup(options: Options) -> Setup:
    setup = Setup(
        verify=_recipe(options, "verify"),
        identify=_recipe(options, "identify", "bands=search"),
        disjoint=load_recipe("recipe=paper", "bands=msbsa_disjoint").bands,
        snr_db=options.snr,
        burst_snrs_db=sorted(set(options.burst_snrs)),
        noise_path=Path(options.noise.path) if options.noise.path else None,
    )
    # A mistyped path is a mistake even with experiment=all, which would otherwise skip whatever needs it.
    require(not setup.noise_path or setup.noise_path.exists(), f"{setup.noise_path}: no such folder of noises")
    setup.verify.pronunciations()
    return setup


def _recipe(options: Options, task: str, *choices: str) -> Recipe:
    changes = dict(_flattened(getattr(options, task)))
    for name in changes:
        known = "." in name and name.startswith(_CHANGEABLE)
        require(known, f"there is no option {task}.{name}: change a setting under {', '.join(_CHANGEABLE)}")
    overrides = [f"{name}={json.dumps(value)}" for name, value in changes.items()]
    try:
        recipe = load_recipe("recipe=paper", f"task={task}", *choices, *overrides)
    except InputError as error:
        if not isinstance(error.__cause__, HydraException):
            raise
        name = next((name for name in changes if f"'{name}'" in str(error.__cause__)), "*")
        raise InputError(f"there is no option {task}.{name}: train.py --help lists the recipe's settings") from None
    return replace(recipe, lexicon=options.lexicon, seed=options.seed)


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _name(corpus: Corpus) -> str:
    if corpus.kind != "manifest":
        return "synthetic voices" if corpus.kind == "demo" else str(corpus.kind)
    path = Path(str(corpus.located().path))
    return path.parent.name if path.stem == "manifest" else path.stem


def _show_verdicts(result: Result) -> None:
    for claim in result.claims:
        print(f"  {claim.text}: {' / '.join(verdict(margin) for margin in claim.margins().values())}")
