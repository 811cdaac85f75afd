"""Slow, plain oracles for the recursions, in float64, one sequence at a time."""

from itertools import product
from math import inf
from typing import NamedTuple

import torch


class Enumeration(NamedTuple):
    score: torch.Tensor
    path: torch.Tensor
    log_likelihood: torch.Tensor
    posteriors: torch.Tensor


def enumerate_paths(emissions, transitions, initial, final=None):
    """Score every path through `(frames, states)` emissions. Both scores are differentiable, if any path fits."""
    frames, states = emissions.shape
    paths = torch.tensor(list(product(range(states), repeat=frames)))
    scores = initial.double()[paths[:, 0]] + transitions.double()[paths[:, :-1], paths[:, 1:]].sum(1)
    scores = scores + emissions.double()[torch.arange(frames), paths].sum(1)
    if final is not None:
        scores = scores + final.double()[paths[:, -1]]
    if scores.max() == -inf:
        return Enumeration(scores.max(), torch.full((frames,), -1), scores.max(), scores.new_zeros(frames, states))
    visits = torch.eye(states, dtype=torch.float64)[paths]
    posteriors = torch.einsum("p,pts->ts", scores.detach().softmax(0), visits)
    return Enumeration(scores.max(), paths[scores.argmax()], scores.logsumexp(0), posteriors)


def transcribed_subband_viterbi(emissions, transitions, initial, final, merge):
    """Eq. 1-9 on `(bands, frames, states)` emissions, with every band updated before eq. 6 takes their mean."""
    bands, frames, states = (range(size) for size in emissions.shape)
    b, a, start, end = (values.tolist() for values in (emissions, transitions, initial, final))
    psi = {}
    for t in frames:
        if t == 0:
            delta = [[start[s][j] + b[s][0][j] for j in states] for s in bands]
        else:
            ways = [[[delta[s][i] + a[s][i][j] for i in states] for j in states] for s in bands]
            psi[t] = [[ways[s][j].index(max(ways[s][j])) for j in states] for s in bands]
            delta = [[max(ways[s][j]) + b[s][t][j] for j in states] for s in bands]
        if merge[t]:
            delta = [[sum(delta[s][j] for s in bands) / len(bands) for j in states]] * len(bands)
    endings = [[delta[s][j] + end[s][j] for j in states] for s in bands]
    paths = [[ending.index(max(ending))] for ending in endings]
    for s, t in product(bands, reversed(frames[1:])):
        paths[s].insert(0, psi[t][s][paths[s][0]])
    return sum(map(max, endings)) / len(bands), paths
