"""How the time and peak memory of whole processes grow with the corpus."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from timing import print_table

from sections import Options
from sections.corpora import Row, read_rows, write_manifest
from sections.findings import Finding, Target
from sections.models import RECIPES, evaluation, trained, training
from sections.processes import HEADINGS, Cost, best_cost

# The test utterances of each recipe's baseline.
TESTS = {"paper": 1000, "robust": 400}
CROWD_SPEAKERS, CROWD_TAKES, CROWD_TESTS, CROWD_RATE, CROWD_SAMPLES = 1000, 3, 10, 8000, 2400
CROWD = f"{CROWD_SPEAKERS:,} speakers × {CROWD_SPEAKERS * CROWD_TESTS:,} utterances"

MORE_TIME = Target("Ten times the test utterances", "× the time", "at most", 11)
MORE_MEMORY = Target(MORE_TIME.work, "× the peak memory", "at most", 1.5)
LONGER_TIME = Target("Test utterances ten times as long", "× the time", "at most", 11)
CROWD_MEMORY = Target(f"{CROWD}, `recipe=paper`", "Peak memory, MiB", "at most", 2048)


def lengthened(row: Row, scratch: Path) -> Row:
    """The take ten times over, with the same claim."""
    samples, rate = soundfile.read(row["path"], dtype="int16")
    path = scratch / Path(row["path"]).name
    soundfile.write(path, np.tile(samples, 10), rate)
    return row | {"path": str(path)}


def crowd(scratch: Path) -> Iterator[Row]:
    """Each voice is noise through a filter of its own."""
    rng = np.random.default_rng(0)
    for speaker in range(CROWD_SPEAKERS):
        taps = rng.normal(0, 0.02, 16)
        for take, split in enumerate(["enroll"] * CROWD_TAKES + ["test"] * CROWD_TESTS):
            path = scratch / f"{speaker}-{take}.wav"
            soundfile.write(path, np.convolve(rng.standard_normal(CROWD_SAMPLES), taps, "same"), CROWD_RATE)
            yield {"path": str(path), "speaker": f"s{speaker}", "text": "word", "split": split}


def measure(options: Options, scratch: Path) -> Iterator[Finding]:
    rows, model = [], scratch / "model.safetensors"

    def record(name: str, command: list[object], baseline: Cost | None = None, least_runs: int = 1) -> Cost:
        cost = best_cost(command, least_runs)
        rows.append([name, *cost.cells(baseline)])
        return cost

    def listed(takes: list[Row]) -> Path:
        return write_manifest(scratch / "manifest.csv", takes)

    for name, recipe in RECIPES.items():
        words, every = trained(options, "words", recipe), read_rows("words", "test")
        tests = list(islice(cycle(every), 0, 7 * TESTS[recipe], 7))
        base = record(f"`evaluate.py`, {name}, {len(tests):,} tests", evaluation(listed(tests), words), least_runs=2)
        more = record("Ten times as many", evaluation(listed(tests * 10), words), base)
        longer = record("Ten times as long", evaluation(listed([lengthened(x, scratch) for x in tests]), words), base)
        yield MORE_TIME, more.seconds / base.seconds
        yield MORE_MEMORY, more.peak_mib / base.peak_mib
        yield LONGER_TIME, longer.seconds / base.seconds

    takes, paper = read_rows("words", "enroll")[::2], "recipe=paper"
    base = record(f"`train.py`, `{paper}`, {len(takes):,} takes", training(listed(takes), model, paper), least_runs=2)
    record("Ten times as many", training(listed(takes * 10), model, paper), base)

    voices = listed(list(crowd(scratch)))
    record(f"`train.py`, `{paper}`, {CROWD_SPEAKERS:,} speakers", training(voices, model, paper))
    name = f"`evaluate.py`, {CROWD} of {CROWD_SAMPLES / CROWD_RATE} s"
    yield CROWD_MEMORY, record(name, evaluation(voices, model)).peak_mib
    print("## Scaling\n")
    print_table(["Process", *HEADINGS], rows)


def run(options: Options) -> Iterator[Finding]:
    with TemporaryDirectory() as scratch:
        yield from measure(options, Path(scratch))
