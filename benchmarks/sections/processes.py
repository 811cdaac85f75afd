"""The wall time and peak memory of a whole Python process, on Linux or macOS."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from sections.findings import rounded

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
MOST_RUNS, ENOUGH_SECONDS = 3, 8
HEADINGS = ["Seconds", "× baseline", "Peak memory, MiB", "× baseline"]


class Cost(NamedTuple):
    seconds: float
    peak_mib: float

    def cells(self, baseline: Cost | None = None) -> list[str]:
        """Under `HEADINGS`."""
        ratios = [rounded(own / base) for own, base in zip(self, baseline, strict=True)] if baseline else ["", ""]
        return [f"{self.seconds:.2f}", ratios[0], f"{self.peak_mib:,.0f}", ratios[1]]


def run_python(arguments: Sequence[object]) -> Cost:
    """In a working folder that is then thrown away."""
    command = [sys.executable, *map(str, arguments)]
    with TemporaryFile() as output, TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        # Only this kind of wait gives the usage of one child alone.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read().decode(errors='replace')}")
    return Cost(seconds, usage.ru_maxrss * MAXRSS_BYTES / 2**20)


def best_cost(arguments: Sequence[object], least_runs: int = 2, prepare: Callable[[], object] = lambda: None) -> Cost:
    """The least time and the least peak. A single run will do only if its kernels are compiled already."""
    assert "torch" not in sys.modules, "a child's peak starts from its parent's, so the parent must stay small"
    costs: list[Cost] = []
    while len(costs) < least_runs or (len(costs) < MOST_RUNS and sum(each.seconds for each in costs) < ENOUGH_SECONDS):
        prepare()
        costs.append(run_python(arguments))
    return Cost(*map(min, zip(*costs, strict=True)))
