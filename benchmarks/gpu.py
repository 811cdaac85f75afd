"""The Triton kernels beside plain batched torch and pomegranate, on one GPU: scripts/gpu.sh

Every peer's answers are checked against ours. A time runs from the call until the GPU has finished.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import torch
import triton
from gpu_peers import PEERS, Sequences, Trials, Work
from timing import best_seconds, print_table
from torch import Tensor

from sbhmm.functional import Mixtures, Topology, TrialScorer, forward_backward, viterbi
from tests.functional.cuda.placement import DEVICE, INTERPRETED, moved, triton_chosen

DIMS = 12
# Utterances, frames, speakers, states and mixtures.
TRIAL_SHAPES = [(3000, 50, 20, 4, 2), (30_000, 50, 20, 4, 2), (2000, 137, 7, 9, 3), (1000, 80, 100, 14, 1)]
# Sequences, frames, states, and whether every transition is allowed.
SEQUENCE_SHAPES = [
    (10_000, 100, 4, False),
    (1000, 100, 8, True),
    (200, 300, 64, False),
    (200, 300, 64, True),
    (100, 100, 512, False),
    (100, 50, 256, True),
    (1, 2000, 4, True),
]
if INTERPRETED:
    TRIAL_SHAPES, SEQUENCE_SHAPES = [(2, 4, 2, 3, 2)], [(2, 4, 3, False)]


def random_trials(utterances: int, frames: int, speakers: int, states: int, mixtures: int) -> Trials:
    means, log_variances = 0.5 * torch.randn(2, speakers, states, mixtures, DIMS)
    gaussians = Mixtures(means, log_variances.exp(), torch.randn(speakers, states, 1, mixtures).log_softmax(3), (DIMS,))
    allowed = torch.ones(states, states).triu().tril(1).log()
    transitions = (torch.randn(speakers, 1, states, states) + allowed).log_softmax(3)
    topology = Topology(transitions, torch.eye(states)[None, :1].log(), torch.zeros(1, 1, states))
    return moved(Trials(torch.randn(utterances, frames, DIMS), gaussians, topology))


def random_sequences(batch: int, frames: int, states: int, dense: bool) -> Sequences:
    allowed = torch.ones(states, states) if dense else torch.eye(states) + torch.eye(states).roll(1, 1)
    transitions = (torch.randn(states, states) + allowed.log()).log_softmax(1)
    return moved(Sequences(torch.randn(batch, frames, states), transitions, torch.randn(states).log_softmax(0)))


def seconds(work: Work) -> float:
    def finished() -> None:
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    return best_seconds(finished, budget=0.2)


def compare(task: str, problem: Trials | Sequences, ours: Work) -> tuple[float, list[str]]:
    """Our time, and how many times as long each peer takes."""
    expected, own, ratios = ours().double(), seconds(ours), []
    for library, tasks in PEERS.items():
        theirs = tasks[task](problem)
        # Rounding may tip a path that is all but tied.
        agreement = theirs().double().isclose(expected, rtol=1e-4, atol=1e-3).double().mean()
        assert agreement > 0.999, f"only {agreement:.2%} of {library}'s answers agree with ours for {task}"
        ratios.append(f"{seconds(theirs) / own:.3g}")
    return own, ratios


def trial_row(utterances: int, frames: int, speakers: int, states: int, mixtures: int) -> list[str]:
    trials = random_trials(utterances, frames, speakers, states, mixtures)
    scorer, features = TrialScorer(trials.mixtures, trials.topology), trials.features.flatten(0, 1)
    lengths, exponents = torch.full((utterances,), frames), features.new_ones(1)
    own, ratios = compare("trials", trials, lambda: scorer(features, lengths, exponents).best_path)
    shape = f"{utterances} × {frames} frames, {speakers} × {states}S{mixtures}m"
    return [shape, f"{utterances * speakers / own:,.0f}", *ratios]


def sequence_rows() -> Iterator[list[object]]:
    for function, shape in product((viterbi, forward_backward), SEQUENCE_SHAPES):
        sequences = random_sequences(*shape)
        own, ratios = compare(function.__name__, sequences, partial(trace, function, sequences))
        yield [function.__name__, *shape[:3], "dense" if shape[3] else "ring", f"{1000 * own:.3g}", *ratios]


def trace(function: Callable[..., tuple[Tensor, Tensor]], sequences: Sequences) -> Tensor:
    return function(*sequences)[1]


if __name__ == "__main__":
    if DEVICE.type != "cuda" and not INTERPRETED:
        sys.exit("There is no CUDA device. Set TRITON_INTERPRET=1 to check the kernels on the CPU.")
    name = "Triton's interpreter, whose times mean nothing" if INTERPRETED else torch.cuda.get_device_name()
    print(f"float32 on {name}; torch {torch.__version__}, Triton {triton.__version__}\n")
    torch.manual_seed(0)
    leads = [f"× {library}" for library in PEERS]
    with triton_chosen():
        print_table(["Utterances, models", "Trials a second", *leads], (trial_row(*each) for each in TRIAL_SHAPES))
        print_table(["Function", "Sequences", "Frames", "States", "Transitions", "ms", *leads], sequence_rows())
