"""Rerun both papers' experiments on real speech, and remake the tables and figures of docs/results.md.

`SBHMM_DATA` names a folder that holds `words`, `fsdd`, `an4` and `noise`. All the files stay in runs/papers.
"""

import csv
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from timing import machine

from sbhmm.experiments import EXPERIMENTS
from sbhmm.writing import replacing_results

ROOT = Path(__file__).resolve().parents[1]
OUT_DIR, PAGE = ROOT / "runs" / "papers", ROOT / "docs" / "results.md"
MARKER = "<!-- benchmarks/papers.py writes everything below this line. -->"
VERDICTS = ("held", "reversed", "undecided")
MOST_TABLE_ROWS, PNG_COLOURS = 20, 256

CORPUS_OF = (
    dict.fromkeys(EXPERIMENTS, "words")
    | dict.fromkeys(["merge_levels", "real_noise_spectra", "real_noise"], "fsdd")
    | dict.fromkeys(["two_bands", "three_bands", "four_bands", "band_search"], "an4")
)

Row = dict[str, str]


def seconds_for(script: str, *options: str) -> float:
    start = time.perf_counter()
    if subprocess.run([sys.executable, ROOT / script, *options], check=False).returncode:
        sys.exit(f"{script} failed, so the page is as it was")
    return time.perf_counter() - start


def read(name: str) -> list[Row]:
    if not (OUT_DIR / name).exists():
        return []
    with (OUT_DIR / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def with_interval(row: Row, column: str) -> str:
    interval = f" ({float(row['low']):.2f} to {float(row['high']):.2f})" if row["low"] else ""
    return f"{float(row[column]):.2f}{interval}"


def tally() -> str:
    claims = [row for name in EXPERIMENTS for row in read(f"{name}_claims.csv")]
    counts = Counter((row["quantity"], row["verdict"]) for row in claims)
    quantities = dict.fromkeys(row["quantity"] for row in claims)
    return table(["Measure", *VERDICTS], [[name, *(counts[name, each] for each in VERDICTS)] for name in quantities])


def claims_table(claims: Sequence[Row]) -> str:
    rows = [
        [
            "" if place and claims[place - 1]["claim"] == row["claim"] else row["claim"],
            row["quantity"],
            f"{float(row['claimed_smaller']):.2f}",
            f"{float(row['claimed_larger']):.2f}",
            with_interval(row, "margin"),
            row["verdict"] if row["verdict"] == "undecided" else f"**{row['verdict']}**",
        ]
        for place, row in enumerate(claims)
    ]
    return table(["Claim", "Measure", "Said to be lower", "Said to be higher", "Difference", "Verdict"], rows)


def measure_tables(measures: Sequence[Row]) -> Iterator[str]:
    """One for each panel of the figure, but for spectra, which are too long."""
    panels: dict[tuple[str, str, str], dict[tuple[str, str], str]] = {}
    for row in measures:
        cells = panels.setdefault((row["chart"], row["quantity"], row["x_label"]), {})
        cells[row["x"].removesuffix(".0"), row["series"]] = with_interval(row, "estimate")
    for (chart, quantity, x_label), cells in panels.items():
        xs, series = (list(dict.fromkeys(part)) for part in zip(*cells, strict=True))
        if len(xs) <= MOST_TABLE_ROWS:
            yield f"{chart}: {quantity}" if chart else quantity
            yield table([x_label, *series], [[x, *(cells.get((x, name), "") for name in series)] for x in xs])


def section(name: str) -> Iterator[str]:
    experiment = EXPERIMENTS[name]
    yield f"## {experiment.title}"
    yield f"{experiment.source}. `experiment={name}` on `{CORPUS_OF[name]}`."
    if claims := read(f"{name}_claims.csv"):
        yield claims_table(claims)
    yield f"![{experiment.title}](figures/{name}.png)"
    if tables := list(measure_tables(read(f"{name}.csv"))):
        yield from ("<details><summary>The figure's numbers</summary>", *tables, "</details>")


def write_page() -> None:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    blocks = [introduction + MARKER, "## Verdicts", tally(), *(each for name in EXPERIMENTS for each in section(name))]
    with replacing_results(PAGE.parent, ()) as folder:
        (folder / PAGE.name).write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
        (folder / "figures").mkdir()
        for name in EXPERIMENTS:
            with Image.open(OUT_DIR / f"{name}.png") as figure:
                small = figure.convert("RGB").quantize(PNG_COLOURS, Image.Quantize.MAXCOVERAGE)
            small.save(folder / "figures" / f"{name}.png", optimize=True)


def main() -> None:
    data = Path(os.environ.get("SBHMM_DATA", ""))
    if missing := [name for name in ("words", "fsdd", "an4", "noise") if not (data / name).is_dir()]:
        sys.exit(f"SBHMM_DATA must name a folder that holds {', '.join(missing)}")
    options = {
        "words": ["data=manifest", f"data.path={data / 'words' / 'manifest.csv'}"],
        "fsdd": ["data=fsdd", f"data.path={data / 'fsdd'}", f"noise.path={data / 'noise'}"],
        "an4": ["data=manifest", f"data.path={data / 'an4' / 'manifest.csv'}", f"lexicon={data / 'an4' / 'an4.dic'}"],
    }
    seconds = {}
    for corpus, own in options.items():
        names = ",".join(name for name in EXPERIMENTS if CORPUS_OF[name] == corpus)
        seconds[corpus] = seconds_for("train.py", f"experiment=[{names}]", *own, f"out_dir={OUT_DIR}")
    write_page()

    # Last, so that compiling the kernels can't flatter the ratio.
    with TemporaryDirectory() as folder:
        shared = "recipe=paper", *options["words"], f"model_path={Path(folder) / 'model.safetensors'}"
        one_run = seconds_for("train.py", *shared) + seconds_for("evaluate.py", *shared, f"out_dir={folder}")
    total, parts = sum(seconds.values()), ", ".join(f"{corpus} {own:.0f} s" for corpus, own in seconds.items())
    print(f"\n{machine()}\nAll experiments: {total:.0f} s ({parts})")
    print(f"That is {total / one_run:.1f} times one recipe=paper train and evaluate on words, {one_run:.1f} s")


if __name__ == "__main__":
    main()
