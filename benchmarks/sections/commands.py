"""The commands on `words`, as whole processes.

Each stands beside a script that only imports torch and, for training and evaluation, decodes the same files.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from timing import print_table

from sections import Options
from sections.corpora import manifest, read_rows, with_first, write_manifest
from sections.findings import Finding, Target
from sections.models import RECIPES, evaluation, model_path, trained, training
from sections.processes import HEADINGS, Cost, best_cost, run_python

SBHMM = Path(sys.executable).with_name("sbhmm")
# The most times its baseline that each recipe's training and evaluation should take.
LIMITS = {"paper": (3, 2), "robust": (20, 4)}
LEARNED = "weights=network"


class Process(NamedTuple):
    name: str
    cost: Cost
    baseline: Cost | None = None
    limit: float | None = None


def corpus_commands(options: Options, scratch: Path) -> Iterator[Process]:
    words, baselines = manifest("words"), {}
    for split in ("enroll", "test"):
        baselines[split] = best_cost([Path(__file__).with_name("decode_only.py"), words, split])
        yield Process(f"Baseline: import torch, decode the `{split}` rows", baselines[split])
    # The default recipe is too slow to train twice, so a small corpus has its kernels compiled.
    few = with_first(with_first(read_rows("words", "enroll"), "speaker", 6), "text", 2)[::3]
    spare = scratch / "spare.safetensors"
    run_python(training(write_manifest(scratch / "few.csv", few), spare, LEARNED, "weights.epochs=1"))
    for name, recipe in RECIPES.items():
        model, limits = model_path(options, "words", recipe), LIMITS[recipe]
        cost = best_cost(training(words, model, f"recipe={recipe}"), least_runs=2 if recipe == "paper" else 1)
        yield Process(f"`train.py`, {name}", cost, baselines["enroll"], limits[0])
        yield Process(f"`evaluate.py`, {name}", best_cost(evaluation(words, model)), baselines["test"], limits[1])
    cost = best_cost(training(words, spare, LEARNED), least_runs=1)
    yield Process(f"`train.py`, default recipe with `{LEARNED}`", cost, baselines["enroll"], LIMITS["robust"][0])


def everyday_commands(options: Options, scratch: Path) -> Iterator[Process]:
    """A stranger joins the default recipe's model, and leaves it."""
    model = trained(options, "words", "robust").copy(scratch / "joined.safetensors")
    *takes, test = read_rows("words")[-4:]
    text, clip = ["--text", test["text"]], test["path"]
    baseline = best_cost(["-c", "import torch"])
    yield Process("Baseline: `import torch`", baseline)
    for command, arguments in {
        "--help": [],
        "enroll": [model, "newcomer", *text, *(take["path"] for take in takes), "--replace"],
        "verify": [model, "newcomer", *text, clip],
        "identify": [model, *text, clip],
        "align": [model, *text, clip],
        "info": [model],
    }.items():
        limit = 1.5 if command == "verify" else None
        yield Process(f"`sbhmm {command}`", best_cost([SBHMM, command, *arguments]), baseline, limit)
    copy = scratch / "left.safetensors"
    removal = best_cost([SBHMM, "remove", copy, "newcomer"], prepare=partial(model.copy, copy))
    yield Process("`sbhmm remove`", removal, baseline)


def torch_modules_in_help() -> int:
    imports = subprocess.run([sys.executable, "-X", "importtime", SBHMM, "--help"], capture_output=True, check=True)
    return len(re.findall(rb"\| +torch\b", imports.stderr))


def run(options: Options) -> Iterator[Finding]:
    with TemporaryDirectory() as scratch:
        processes = [*corpus_commands(options, Path(scratch)), *everyday_commands(options, Path(scratch))]
    print("## Commands\n")
    print_table(["Process", *HEADINGS], ([each.name, *each.cost.cells(each.baseline)] for each in processes))
    for name, cost, baseline, limit in processes:
        if baseline and limit:
            yield Target(name, "× its baseline's time", "at most", limit), cost.seconds / baseline.seconds
    yield Target("`sbhmm --help`", "Modules of torch imported", "at most", 0), torch_modules_in_help()
