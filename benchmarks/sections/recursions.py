"""`viterbi`, `forward_backward` and its gradients, beside the faster of hmmlearn's C++ loops and dynamax."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from timing import best_seconds, print_table
from torch import Tensor

from sbhmm.functional import forward_backward, viterbi
from sections import Options
from sections.findings import Finding, Target, rounded
from sections.peers import quick_seconds
from sections.recursion_job import SHAPES, Inputs, Shape, random_shapes
from sections.recursion_peers import SetUp, gradient_peers, path_peers, posterior_peers

BUDGET = 0.1
# In float32, rounding tips paths that are all but tied, and adds up over a long sequence.
TOLERANCE = 0.01


def gradients(inputs: Inputs) -> tuple[Tensor, ...]:
    emissions, transitions = (each.detach().requires_grad_() for each in inputs[:2])
    score = forward_backward(emissions, transitions, inputs.initial).log_likelihood.sum()
    return score.detach(), *torch.autograd.grad(score, (emissions, transitions))


def error(theirs: Any, ours: Tensor) -> float:
    """The share of a path's frames that differ, or of the other answers' mass."""
    gaps = np.abs(np.asarray(theirs) - ours.numpy())
    return gaps.sum() / ours.abs().sum().item() if ours.is_floating_point() else (gaps > 0).mean()


def joined_error(chunks: Sequence[Any], ours: Tensor) -> float:
    return error(np.concatenate(chunks), ours)


def gradient_error(chunks: Sequence[Any], ours: Sequence[Tensor]) -> float:
    scores, by_emission, by_move = zip(*chunks, strict=True)
    return np.max([error(sum(scores), ours[0]), joined_error(by_emission, ours[1]), error(sum(by_move), ours[2])])


class Task(NamedTuple):
    """`passes` is how many times a frame is multiplied by the transitions."""

    name: str
    ours: Callable[[Inputs], Any]
    peers: Callable[[Inputs], Iterator[SetUp]]
    error: Callable[[Sequence[Any], Any], float]
    passes: int
    has_target: bool = True


TASKS = [
    Task("`viterbi`", lambda inputs: viterbi(*inputs).path, path_peers, joined_error, 1),
    Task("`forward_backward`", lambda inputs: forward_backward(*inputs).posteriors, posterior_peers, joined_error, 2),
    Task("Log-likelihood and its gradients", gradients, gradient_peers, gradient_error, 3, has_target=False),
]


def time_peers(task: Task, shape: Shape, inputs: Inputs) -> dict[SetUp, float]:
    """The seconds of each set-up that agrees with us. The fastest, and the fastest called once, are timed as we are."""
    expected, seconds = task.ours(inputs), {}
    for each in task.peers(inputs):
        if (found := task.error(each.work(), expected)) < TOLERANCE:
            seconds[each] = quick_seconds(each.work)
        else:
            # A random shape may be one on which a peer underflows.
            print(f"Left out of {task.name}: {each.library}, which differs from sbhmm by {found:.1%} on {shape}.\n")
    called_once = [each for each in seconds if each.threads == 1]
    assert called_once, f"no peer agrees with sbhmm on {shape}"
    for each in {min(among, key=seconds.__getitem__) for among in (seconds, called_once)}:
        seconds[each] = min(seconds[each], best_seconds(each.work, BUDGET))
    return seconds


def findings(task: Task, shape: Shape, usual_lead: float, lead: float) -> Iterator[Finding]:
    if shape.sequences >= 100:
        work = f"{task.name}, 100 sequences or more"
        yield Target(work, "× the faster peer, called once", "at least", 4), usual_lead
        yield Target(work, "× the faster peer, at its best", "at least", 4), lead
    elif shape.sequences == 1 and shape.frames >= 1000:
        yield Target(f"{task.name}, one long sequence", "× the faster peer", "at least", 1), lead


def run(options: Options) -> Iterator[Finding]:
    shapes = [*SHAPES, *random_shapes(options.seed, options.random_shapes)]
    print(f"## Recursions\n\nThe last {options.random_shapes} shapes are random, from `--seed {options.seed}`.\n")
    for task in TASKS:
        rows = []
        for shape in shapes:
            inputs = shape.inputs()
            ours, peers = best_seconds(partial(task.ours, inputs), BUDGET), time_peers(task, shape, inputs)
            best = min(peers, key=peers.__getitem__)
            leads = min(peers[each] for each in peers if each.threads == 1) / ours, peers[best] / ours
            operations = 2 * task.passes * inputs.emissions.numel() * shape.states
            share = options.share_of_peak(operations, ours, shape.precision) if shape.moves == "dense" else ""
            name = best.library + f", {best.threads} threads" * (best.threads > 1)
            sizes = (f"{size:,}" for size in shape[:3])
            rows.append([*sizes, *shape[3:], rounded(1000 * ours), share, *map(rounded, leads), name])
            if task.has_target:
                yield from findings(task, shape, *leads)
        print(f"### {task.name}\n")
        headings = ["Sequences", "Frames", "States", "Transitions", "Precision", "ms", "Share of peak"]
        print_table([*headings, "× peer, called once", "× peer at its best", "Which is"], rows)
