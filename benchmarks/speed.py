"""Every CPU benchmark of speed and memory, as Markdown: SBHMM_DATA=DIR python benchmarks/speed.py [SECTION...]

The last table sets each figure beside its target. The exit status is 1 if a section fails, as it does when a peer's
answers differ from ours, but not if a target is missed.
"""

import argparse
import random
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sections import Options
from sections.findings import Finding, print_summary

# Modules of `sections`. `commands` trains the models that the last two use.
SECTIONS = ("trials", "gaussians", "recursions", "baum_welch", "features", "commands", "scoring", "scaling")


def run_here(name: str, *arguments: object) -> list[Any]:
    return list(import_module(f"sections.{name}").run(*arguments) or ())


def run_apart(name: str, *arguments: object) -> list[Any]:
    """In a new process, so that no library's threads or memory outlive the section that used it."""
    sys.stdout.flush()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(run_here, name, *arguments).result()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep trained models here, and reuse those it has")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000), help="of the random shapes (a new one)")
    parser.add_argument("--random-shapes", type=int, default=4, metavar="N", help="for the recursions (4)")
    return parser.parse_args()


def main() -> None:
    arguments, start = parse_arguments(), time.perf_counter()
    findings: list[Finding] = []
    failed = []
    with TemporaryDirectory() as temporary:
        models = Path(arguments.keep or temporary).absolute()
        models.mkdir(parents=True, exist_ok=True)
        options = Options(dict(run_apart("hardware")), models, arguments.seed, arguments.random_shapes)
        for name in (each for each in SECTIONS if each in (arguments.sections or SECTIONS)):
            try:
                findings += run_apart(name, options)
            except Exception, SystemExit:
                traceback.print_exc()
                failed.append(name)
            print(f"[{name} ended at {time.perf_counter() - start:.0f} s]", file=sys.stderr)
    print_summary(findings)
    if failed:
        sys.exit(f"error: the summary lacks these sections, which failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
