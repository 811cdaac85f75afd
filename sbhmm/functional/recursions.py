"""Batched Viterbi, forward-backward and sub-band Viterbi. They know nothing of how emissions are made.

Everything is in logs, and -inf forbids. Transitions go from row to column, and cost only their finite entries.
Scores carry gradients to emissions, transitions, initial and final; paths and posteriors carry none. An item that
no path fits scores -inf, with a path of -1, posteriors of 0 and no gradient.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional.arguments import as_lengths, as_merges, as_real, as_rows, require_tensor
from sbhmm.functional.operators import recursion, recursion_backward


class BestPath(NamedTuple):
    score: Float[Tensor, " batch"]
    path: Int[Tensor, "batch *bands frames"]


class AllPaths(NamedTuple):
    log_likelihood: Float[Tensor, " batch"]
    posteriors: Float[Tensor, "batch frames states"]


def viterbi(
    emissions: Float[Tensor, "batch frames states"],
    transitions: Float[Tensor, "*batch states states"],
    initial: Float[Tensor, "*batch states"],
    lengths: Int[Tensor, " batch"] | None = None,
    final: Float[Tensor, "*batch states"] | None = None,
) -> BestPath:
    """max over paths q of initial[q₁] + Σₜ emissions[t, qₜ] + Σₜ transitions[qₜ₋₁, qₜ] + final[q_T].

    With `final=None` a path may end anywhere. Past an item's length its path is -1. Ties go to the lower state.
    """
    score, path = recursion(*_one_band(emissions, transitions, initial, lengths, final), True)
    return BestPath(score, path.squeeze(1))


def forward_backward(
    emissions: Float[Tensor, "batch frames states"],
    transitions: Float[Tensor, "*batch states states"],
    initial: Float[Tensor, "*batch states"],
    lengths: Int[Tensor, " batch"] | None = None,
    final: Float[Tensor, "*batch states"] | None = None,
) -> AllPaths:
    """As `viterbi`, with log-sum-exp over paths in place of max. Past an item's length its posteriors are 0."""
    total, posteriors = recursion(*_one_band(emissions, transitions, initial, lengths, final), False)
    return AllPaths(total, posteriors.squeeze(1))


def subband_viterbi(
    emissions: Float[Tensor, "batch bands frames states"],
    transitions: Float[Tensor, "*batch_and_bands states states"],
    initial: Float[Tensor, "*batch_and_bands states"],
    lengths: Int[Tensor, " batch"] | None = None,
    final: Float[Tensor, "*batch_and_bands states"] | None = None,
    merge: Bool[Tensor, "*batch frames"] | None = None,
) -> BestPath:
    """Viterbi in each band, with scores pooled at the frames that `merge` marks: every frame by default (eq. 1-9).

    δₜˢ(j) = maxᵢ [δₜ₋₁ˢ(i) + transitionsˢ[i, j]] + emissionsˢ[t, j], and at a merge each δₜˢ(j) becomes its mean over
    the bands s. The score is the mean of the bands' best endings, and each band backtracks its own path.
    Parameters broadcast from the right: `(bands, states, states)` gives each band its own transitions.
    """
    emissions = as_real("emissions", emissions, ("batch", "bands", "frames", "states"))
    parameters, (batch, _, frames, _) = _parameters(emissions, transitions, initial, final), emissions.shape
    steps = as_lengths(lengths, batch, frames), as_merges(merge, batch, frames)
    return BestPath(*recursion(emissions, *parameters, *steps, True))


class Counts(NamedTuple):
    scores: Float[Tensor, " batch"]
    occupancies: Float[Tensor, "batch frames states"]
    transitions: Float[Tensor, "#batch states states"]


@torch.no_grad()
def expected_counts(
    emissions: Float[Tensor, "batch frames states"],
    transitions: Float[Tensor, "*batch states states"],
    initial: Float[Tensor, "*batch states"],
    lengths: Int[Tensor, " batch"] | None = None,
    final: Float[Tensor, "*batch states"] | None = None,
    maximise: bool = False,
) -> Counts:
    """How often all paths, or the best, use each state and transition: the scores' gradients, in a single sweep."""
    arguments = _one_band(emissions, transitions, initial, lengths, final)
    scores, occupancies, arcs, _ = recursion_backward(arguments[0].new_ones(len(emissions)), *arguments, maximise)
    return Counts(scores, occupancies.squeeze(1), arcs.squeeze(1))


def _one_band(
    emissions: Tensor, transitions: Tensor, initial: Tensor, lengths: Tensor | None, final: Tensor | None
) -> list[Tensor]:
    emissions = as_real("emissions", emissions, ("batch", "frames", "states"))
    batch, frames, _ = emissions.shape
    by_band = [each.unsqueeze(1) for each in (emissions, *_parameters(emissions, transitions, initial, final))]
    return [*by_band, as_lengths(lengths, batch, frames), as_merges(None, batch, frames)]


def _parameters(emissions: Tensor, transitions: Tensor, initial: Tensor, final: Tensor | None) -> list[Tensor]:
    *leading, _, states = emissions.shape
    if not states or not all(leading[1:]):
        raise ValueError("emissions must have at least one band and one state")
    given = {"transitions": transitions, "initial": initial}
    given["final"] = emissions.new_zeros(states) if final is None else final
    parameters = []
    for name, values in given.items():
        require_tensor(name, values)
        if not values.is_floating_point():
            raise TypeError(f"{name} must be log-probabilities in floating point, not {values.dtype}")
        trailing = (states, states) if name == "transitions" else (states,)
        parameters.append(as_rows(name, values.to(emissions), (*leading, *trailing), exact=len(trailing)))
    return parameters
