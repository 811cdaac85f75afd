"""`gaussian_log_densities` beside the matrix product that is most of its work."""

from functools import partial

import torch
from timing import best_seconds, print_table
from torch.distributions import Normal

from sbhmm.functional import gaussian_log_densities
from sections import Options
from sections.findings import rounded

# Frames, Gaussians, dims and precision.
SHAPES = [
    (150_000, 160, 12, "float32"),
    (10_000, 2048, 39, "float32"),
    (10_000, 512, 132, "float32"),
    (10_000, 512, 39, "float64"),
    (50, 160, 12, "float32"),
]


def row(options: Options, frames: int, gaussians: int, dims: int, precision: str) -> list[object]:
    randn = partial(torch.randn, dtype=getattr(torch, precision))
    features, means, variances = randn(frames, dims), randn(gaussians, dims), (randn(gaussians, dims) / 2).exp()
    ours = partial(gaussian_log_densities, features, means, variances)
    expected = Normal(means, variances.sqrt()).log_prob(features[-10:, None]).sum(-1)
    torch.testing.assert_close(ours()[-10:], expected, rtol=1e-4, atol=0)
    terms = 2 * dims + 1
    seconds = best_seconds(ours, 0.2)
    product = best_seconds(partial(torch.matmul, randn(frames, terms), randn(terms, gaussians)), 0.2)
    share = options.share_of_peak(2 * frames * gaussians * terms, seconds, precision)
    return [f"{frames:,}", gaussians, dims, precision, rounded(1000 * seconds), rounded(1000 * product), share]


def run(options: Options) -> None:
    print("## Gaussian scores\n")
    headings = ["Frames", "Gaussians", "Dims", "Precision", "ms", "torch's product alone, ms", "Share of peak"]
    print_table(headings, (row(options, *shape) for shape in SHAPES))
