"""Trial scoring, from features to Viterbi scores, beside other libraries: python benchmarks/trial_scoring.py

sbhmm is timed through the `Scorer` that `evaluate.py` calls. Each peer's answers are checked against it.
"""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import torch
from timing import best_seconds, machine, print_table
from torch import Tensor
from trial_job import Job, Shape
from trial_peers import SetUp, dynamax, hmmlearn, plain_torch, pomegranate

SHAPES = [Shape(3000, 50, 20, 4, 2), Shape(1, 50, 20, 4, 2), Shape(200, 137, 7, 9, 3), Shape(100, 80, 500, 14, 1)]
PEERS = {"plain torch": plain_torch, "dynamax": lambda job: [next(dynamax(job))], "dynamax, tuned": dynamax}
FIRST_SHAPE_PEERS = {"pomegranate": pomegranate, "hmmlearn": hmmlearn}


def checked_trials(set_up: SetUp, expected: Tensor) -> int:
    """How many trials the set-up scores, all of which must agree with ours."""
    scores = set_up.scores(set_up.work()).double()
    torch.testing.assert_close(
        scores, expected[: len(scores)], rtol=1e-4, atol=0, msg=lambda problem: f"{set_up.name}: {problem}"
    )
    return scores.numel()


def fastest(set_ups: Sequence[SetUp], expected: Tensor) -> tuple[str, float]:
    """The best set-up's name and its trials a second. It is then timed for as long as sbhmm is."""
    rates = [checked_trials(each, expected) / best_seconds(each.work, budget=0.1) for each in set_ups]
    best = set_ups[rates.index(max(rates))]
    return best.name, max(*rates, checked_trials(best, expected) / best_seconds(best.work))


def rounded(rate: float) -> str:
    return f"{float(f'{rate:.3g}'):,.0f}"


def rows(shapes: Sequence[Shape]) -> Iterator[list[object]]:
    for shape in shapes:
        job = Job(shape)
        expected = job.sbhmm()()
        ours, with_ucn = (expected.numel() / best_seconds(job.sbhmm(method)) for method in ("raw", "ucn"))
        yield [shape, "sbhmm", "raw scores", rounded(ours), ""]
        yield ["", "sbhmm", "with UCN", rounded(with_ucn), ""]
        for library, peer in (PEERS | FIRST_SHAPE_PEERS if shape == shapes[0] else PEERS).items():
            name, rate = fastest(list(peer(job)), expected)
            yield ["", library, name, rounded(rate), f"{ours / rate:,.1f}"]


if __name__ == "__main__":
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "dynamax", *FIRST_SHAPE_PEERS))
    print(f"Each peer's fastest set-up on {machine()}, {versions}\n")
    print_table(["Utterances, models", "Library", "Set-up", "Trials a second", "sbhmm's lead, times"], rows(SHAPES))
