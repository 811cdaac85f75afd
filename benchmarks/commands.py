"""The commands on `words`, as whole processes: python benchmarks/commands.py

Each stands beside a script that only imports torch and, for training and evaluation, decodes the same files.
"""

import csv
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from data_folder import data_folder
from processes import Cost, run_python
from timing import machine, print_table

ROOT = Path(__file__).resolve().parent.parent
RUNS = 3
# Each recipe's options, and the most times the baseline that its training and its evaluation should take.
RECIPES = {"`recipe=paper`": (["recipe=paper"], 3, 2), "default recipe": ([], 20, 4)}


def best_cost(arguments: Sequence[object], folder: str) -> Cost:
    """The least time and the least peak, after a run that fills the caches of kernels and files."""
    run_python(arguments, folder)
    return Cost(*map(min, zip(*(run_python(arguments, folder) for _ in range(RUNS)), strict=True)))


def row(name: str, cost: Cost, baseline: Cost, target: float | None = None) -> list[object]:
    seconds = f"{cost.seconds:.2f}", f"{cost.seconds / baseline.seconds:.2f}"
    memory = f"{cost.peak_bytes / 2**20:.0f}", f"{cost.peak_bytes / baseline.peak_bytes:.2f}"
    return [name, *seconds, target or "", *memory]


def rows(manifest: Path, folder: str) -> Iterator[list[object]]:
    baselines = {}
    for split in ("enroll", "test"):
        cost = baselines[split] = best_cost([ROOT / "benchmarks" / "decode_only.py", manifest, split], folder)
        yield row(f"Baseline, `{split}` rows", cost, cost)
    shared = ["data=manifest", f"data.path={manifest}", "model_path=model.safetensors"]
    for name, (options, training_target, evaluation_target) in RECIPES.items():
        training = best_cost([ROOT / "train.py", *shared, "overwrite=true", *options], folder)
        yield row(f"`train.py`, {name}", training, baselines["enroll"], training_target)
        evaluation = best_cost([ROOT / "evaluate.py", *shared], folder)
        yield row(f"`evaluate.py`, {name}", evaluation, baselines["test"], evaluation_target)
    yield from everyday_rows(manifest, folder)


def everyday_rows(manifest: Path, folder: str) -> Iterator[list[object]]:
    """A stranger joins the default recipe's model."""
    with manifest.open(encoding="utf-8", newline="") as file:
        takes = list(csv.DictReader(file))
    own = [manifest.parent / take["path"] for take in takes if take["speaker"] == takes[-1]["speaker"]][-4:]
    claim = ["model.safetensors", "newcomer", "--text", takes[-1]["text"]]
    baseline, sbhmm = best_cost(["-c", "import torch"], folder), Path(sys.executable).with_name("sbhmm")
    yield row("Baseline, `import torch`", baseline, baseline)
    yield row("`sbhmm enroll`", best_cost([sbhmm, "enroll", *claim, *own[:3], "--replace"], folder), baseline)
    yield row("`sbhmm verify`", best_cost([sbhmm, "verify", *claim, own[3]], folder), baseline, 1.5)


if __name__ == "__main__":
    with TemporaryDirectory() as outputs:
        table = list(rows(data_folder() / "words" / "manifest.csv", outputs))
    # Only now, as `machine` imports torch.
    print(f"The best of {RUNS} warm runs on {machine()}\n")
    print_table(["Process", "Seconds", "× baseline", "Target, at most", "Peak memory, MiB", "× baseline"], table)
