"""`train.py` and `sbhmm train`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from omegaconf import DictConfig

from sbhmm.cli.corpora import Corpus
from sbhmm.cli.options import parse_options
from sbhmm.cli.runs import new_run_folder, require_writable, sweep_number
from sbhmm.errors import require
from sbhmm.features import Analysis, Bands
from sbhmm.models import Origin, Scoring, save_model
from sbhmm.training import Training, train
from sbhmm.writing import refuse_to_overwrite


@dataclass(frozen=True)
class Options:
    task: Literal["verify"]
    recipe: str
    data: Corpus
    bands: Bands
    features: Analysis
    training: Training
    scoring: Scoring
    model_path: str | None
    overwrite: bool
    seed: Annotated[int, Meta(ge=0, lt=2**32)]


def run(config: DictConfig) -> None:
    options = parse_options(config, Options)
    features = options.features.resolve(options.bands)
    path = _model_path(config, options)
    corpus = options.data.located()
    utterances = corpus.read(("enroll", "background"))
    origin = Origin(options.task, options.recipe, options.bands.name, asdict(corpus))
    log_dir = path.with_name(f"{path.stem}-tensorboard")
    model = train(utterances, features, options.training, options.scoring, origin, options.seed, log_dir, progress=True)
    save_model(model, path, options.overwrite)
    voices = "synthetic voices" if corpus.kind == "demo" else "speakers"
    print(f"Trained {len(model.description.speakers)} {voices} and {len(model.description.units)} words: {path}")


def _model_path(config: DictConfig, options: Options) -> Path:
    if options.model_path:
        path = Path(options.model_path).expanduser()
        require(not path.is_dir(), f"{path} is a folder: model_path names the file to write")
        if (number := sweep_number(config, "model_path")) is not None:
            path = path.with_stem(f"{path.stem}-{number}")
    else:
        path = new_run_folder(f"train-{options.bands.name}") / "model.safetensors"
    require_writable(path.parent)
    if not options.overwrite:
        refuse_to_overwrite(path)
    return path
