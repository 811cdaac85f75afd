"""`evaluate.py` and `sbhmm evaluate`."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from omegaconf import DictConfig, OmegaConf

from sbhmm.audio import Noise
from sbhmm.cli.corpora import Corpus
from sbhmm.cli.hardware import Hardware
from sbhmm.cli.options import parse_options
from sbhmm.cli.runs import newest_model, results_folder
from sbhmm.cli.tables import show
from sbhmm.data import Claim, Utterance, read_trial_list
from sbhmm.errors import require
from sbhmm.evaluation import Condition, Identification, Verification, run_trials
from sbhmm.evaluation.report import require_room_for, write_report
from sbhmm.models import Scoring, SpeakerModel, load_model
from sbhmm.team import Team

Decibels = Annotated[float, Meta(ge=-100, le=200)]


@dataclass(frozen=True)
class NoiseOptions:
    kind: str
    path: str | None = None


@dataclass(frozen=True)
class _Scored:
    scoring: Scoring


@dataclass(frozen=True)
class Options:
    data: Corpus
    noise: NoiseOptions
    snr: Decibels | Annotated[list[Decibels], Meta(min_length=1)]
    scoring: dict[str, Any]
    model_path: str | None
    out_dir: str | None
    trials: str | None
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    task: str | None
    recipe: str | None
    bands: str | None


def run(config: DictConfig) -> None:
    options, hardware = parse_options(config, Options), parse_options(config, Hardware)
    conditions = _conditions(options)
    path = Path(options.model_path) if options.model_path else newest_model()
    model = load_model(path)
    origin, task = model.description.origin, model.description.task
    for name, trained in {"task": task, "recipe": origin.recipe, "bands": origin.bands}.items():
        asked = getattr(options, name)
        require(asked in (None, trained), f"{path}: trained with {name}={trained}, not {asked}: choose another model")
    changes = {name: value for name, value in options.scoring.items() if value is not None}
    scoring = parse_options(OmegaConf.create({"scoring": asdict(model.description.scoring) | changes}), _Scored).scoring
    corpus = options.data.following(origin.data)
    out_dir = results_folder(config, f"evaluate-{options.noise.kind}")
    tests, claims = corpus.read(("test",)), None
    if trial_list := Path(options.trials) if options.trials else None:
        require_room_for(trial_list, out_dir)
        claims = read_trial_list(trial_list, model.description.speakers, tests)

    print(f"Evaluating {'' if options.model_path else 'the newest model, '}{path}", flush=True)
    hardware.run(partial(_evaluate, options, path, model, scoring, corpus, tests, conditions, claims, out_dir))


def _evaluate(
    options: Options,
    path: Path,
    model: SpeakerModel,
    scoring: Scoring,
    corpus: Corpus,
    tests: list[Utterance],
    conditions: list[Condition],
    claims: list[Claim] | None,
    out_dir: Path,
    team: Team,
) -> None:
    origin, task = model.description.origin, model.description.task
    results = run_trials(model.to(team.device), tests, conditions, scoring, claims, True, team)
    if not team.leads:
        return
    summaries = [(Verification if task == "verify" else Identification).of(trials) for trials in results]
    trial_list = Path(options.trials) if options.trials else None
    synthetic = "demo" in (corpus.kind, origin.data.get("kind"))
    title = f"{origin.bands}, {scoring.normalisation.upper() if task == 'verify' else 'identification'}"
    title += " (synthetic voices)" if synthetic else ""
    about = {"synthetic": synthetic, "model": str(path.absolute()), "data": asdict(corpus), "bands": origin.bands}
    about |= {"scoring": asdict(scoring), "noise": options.noise.kind, "seed": options.seed}
    about |= {"trials": trial_list and str(trial_list.absolute())}
    write_report(summaries, about, title, out_dir, keep=trial_list)
    show(summaries, title)
    if synthetic:
        print("Synthetic voices show that the code runs. These figures say nothing of accuracy on real speech.")
    print(f"Results are in {out_dir}")


def _conditions(options: Options) -> list[Condition]:
    kind, path = options.noise.kind, options.noise.path
    noise = Noise(kind, options.seed, path)
    snrs = sorted(set(options.snr)) if isinstance(options.snr, list) else [options.snr]
    if noise.has_snr:
        return [Condition(noise, snr) for snr in snrs]
    require(len(snrs) == 1, f"noise={kind} has no SNR to vary: choose a noise, such as noise=pink")
    return [Condition(noise)]
