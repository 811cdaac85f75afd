"""Timing that the benchmarks share."""

import platform
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def best_seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The fastest of the warm runs that fit in `budget` seconds, and of three at least."""
    work()
    # The last library's threads spin for a moment after it returns.
    time.sleep(0.1)
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def machine() -> str:
    # Imported here because a script that measures other processes' memory must stay small.
    import torch

    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.processor())
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{name}, {vectors}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, ready for the docs."""
    for row in (headings, ["---"] * len(headings)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
