"""The machine, its libraries, and how fast it multiplies matrices."""

import platform
from collections.abc import Iterator
from functools import partial
from importlib.metadata import distributions
from operator import matmul

import torch
from timing import best_seconds, machine, print_table

LIBRARIES = ("numba", "numpy", "torchaudio", "jax", "dynamax", "pomegranate", "hmmlearn", "resemblyzer")
SIZE = 1536


def peak(precision: str) -> float:
    """Operations a second by the faster of torch's BLAS and NumPy's: each is slow on some processors."""
    left, right = torch.randn(2, SIZE, SIZE, dtype=getattr(torch, precision))
    pairs = (left, right), (left.numpy(), right.numpy())
    return 2 * SIZE**3 / min(best_seconds(partial(matmul, *pair), 0.5) for pair in pairs)


def run() -> Iterator[tuple[str, float]]:
    installed = {each.name.lower(): each.version for each in distributions()}
    versions = [f"{name} {installed[name]}" for name in LIBRARIES if name in installed]
    print(f"## Machine\n\n{machine()}, Python {platform.python_version()}, {', '.join(versions)}.\n")
    peaks = {precision: peak(precision) for precision in ("float32", "float64")}
    print_table(["Matrix product", "Peak, GFLOP/s"], ([name, f"{rate / 1e9:.0f}"] for name, rate in peaks.items()))
    yield from peaks.items()
