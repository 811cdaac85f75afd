"""Batched Viterbi, forward-backward and sub-band Viterbi. They know nothing of how emissions are made.

Everything is in logs, and -inf forbids. Transitions go from row to column, and cost only their finite entries.
Scores carry gradients to emissions, transitions, initial and final; paths and posteriors carry none. An item that
no path fits scores -inf, with a path of -1, posteriors of 0 and no gradient.
"""

from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional.arguments import as_lengths, as_merges, as_real, as_rows, require_tensor
from sbhmm.functional.operators import recursion, recursion_backward

_ONE_BAND, _BANDS = ("batch", "frames", "states"), ("batch", "bands", "frames", "states")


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
    return BestPath(*recursion(*_checked(_ONE_BAND, emissions, transitions, initial, lengths, final), True))


def forward_backward(
    emissions: Float[Tensor, "batch frames states"],
    transitions: Float[Tensor, "*batch states states"],
    initial: Float[Tensor, "*batch states"],
    lengths: Int[Tensor, " batch"] | None = None,
    final: Float[Tensor, "*batch states"] | None = None,
) -> AllPaths:
    """As `viterbi`, with log-sum-exp over paths in place of max. Past an item's length its posteriors are 0."""
    return AllPaths(*recursion(*_checked(_ONE_BAND, emissions, transitions, initial, lengths, final), False))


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
    return BestPath(*recursion(*_checked(_BANDS, emissions, transitions, initial, lengths, final, merge), True))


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
    arguments = _checked(_ONE_BAND, emissions, transitions, initial, lengths, final)
    scores, occupancies, arcs, _ = recursion_backward(arguments[0].new_ones(len(emissions)), *arguments, maximise)
    return Counts(scores, occupancies, arcs if arcs.ndim == 3 else arcs[None])


def _checked(
    axes: tuple[str, ...],
    emissions: Tensor,
    transitions: Tensor,
    initial: Tensor,
    lengths: Tensor | None,
    final: Tensor | None,
    merge: Tensor | None = None,
) -> tuple[Any, ...]:
    """As the operators take them."""
    emissions = as_real("emissions", emissions, axes)
    batch, *bands, frames, states = emissions.shape
    if not states or not all(bands):
        raise ValueError("emissions must have at least one band and one state")
    return (
        emissions,
        _parameter("transitions", transitions, emissions, (batch, *bands, states, states), exact=2),
        _parameter("initial", initial, emissions, (batch, *bands, states)),
        None if final is None else _parameter("final", final, emissions, (batch, *bands, states)),
        None if lengths is None else as_lengths(lengths, batch),
        None if merge is None else as_merges(merge, batch, frames),
    )


def _parameter(name: str, values: Tensor, emissions: Tensor, shape: tuple[int, ...], exact: int = 1) -> Tensor:
    require_tensor(name, values)
    if not values.is_floating_point():
        raise TypeError(f"{name} must be log-probabilities in floating point, not {values.dtype}")
    values = values.to(emissions)
    return values if values.shape == shape[1:] else as_rows(name, values, shape, exact)
