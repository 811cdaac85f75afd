"""The models that sections share, each trained when it is first needed, and the commands that train and evaluate."""

from pathlib import Path

from sections import Options
from sections.corpora import manifest, read_rows, with_first, write_manifest
from sections.processes import run_python

ROOT = Path(__file__).resolve().parents[2]
# By their names in tables.
RECIPES = {"`recipe=paper`": "paper", "default recipe": "robust"}
AN4_SPEAKERS = 20


def training(data: Path, model: Path, *settings: str) -> list[object]:
    return [ROOT / "train.py", "data=manifest", f"data.path={data}", f"model_path={model}", "overwrite=true", *settings]


def evaluation(data: Path, model: Path) -> list[object]:
    return [ROOT / "evaluate.py", "data=manifest", f"data.path={data}", f"model_path={model}"]


def model_path(options: Options, corpus: str, recipe: str) -> Path:
    return options.models / f"{corpus}-{recipe}.safetensors"


def data_path(options: Options, corpus: str) -> Path:
    if corpus == "an4":
        return write_manifest(options.models / "an4.csv", with_first(read_rows("an4"), "speaker", AN4_SPEAKERS))
    return manifest(corpus)


def trained(options: Options, corpus: str, recipe: str) -> Path:
    """`an4` is for identification. `fsdd` has pronunciations, and so can be merged at every level."""
    lexicon = [f"lexicon={manifest('an4').with_name('an4.dic')}"] if recipe == "paper" else []
    settings = {"words": [], "an4": ["task=identify", *lexicon], "fsdd": ["scoring.merge=phoneme", "calibrate=false"]}
    path = model_path(options, corpus, recipe)
    if not path.exists():
        run_python(training(data_path(options, corpus), path, f"recipe={recipe}", *settings[corpus]))
    return path
