"""Batched Viterbi, forward-backward and sub-band Viterbi. They know nothing of how emissions are made.

Everything is in logs, and -inf forbids. Transitions go from row to column, and cost only their finite entries.
Scores carry gradients to emissions, transitions, initial and final; paths and posteriors carry none. An item that
no path fits scores -inf, with a path of -1, posteriors of 0 and no gradient.
"""

from typing import NamedTuple

from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional.arguments import as_lengths, as_merges, as_real, as_rows, require_tensor
from sbhmm.functional.operators import recursion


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
    return BestPath(*_one_band(emissions, transitions, initial, lengths, final, maximise=True))


def forward_backward(
    emissions: Float[Tensor, "batch frames states"],
    transitions: Float[Tensor, "*batch states states"],
    initial: Float[Tensor, "*batch states"],
    lengths: Int[Tensor, " batch"] | None = None,
    final: Float[Tensor, "*batch states"] | None = None,
) -> AllPaths:
    """As `viterbi`, with log-sum-exp over paths in place of max. Past an item's length its posteriors are 0."""
    return AllPaths(*_one_band(emissions, transitions, initial, lengths, final, maximise=False))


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
    parameters = _parameters(emissions, tuple(emissions.shape[:2]), transitions, initial, final)
    return BestPath(*_run(emissions, parameters, lengths, merge, maximise=True))


def _one_band(
    emissions: Tensor,
    transitions: Tensor,
    initial: Tensor,
    lengths: Tensor | None,
    final: Tensor | None,
    maximise: bool,
) -> tuple[Tensor, Tensor]:
    emissions = as_real("emissions", emissions, ("batch", "frames", "states"))
    parameters = _parameters(emissions, (emissions.shape[0],), transitions, initial, final)
    score, trace = _run(emissions[:, None], [each[:, None] for each in parameters], lengths, None, maximise)
    return score, trace.squeeze(1)


def _parameters(
    emissions: Tensor, leading: tuple[int, ...], transitions: Tensor, initial: Tensor, final: Tensor | None
) -> list[Tensor]:
    states = emissions.shape[-1]
    given = {"transitions": transitions, "initial": initial}
    given["final"] = emissions.new_zeros(states) if final is None else final
    parameters = []
    for name, values in given.items():
        require_tensor(name, values)
        if not values.is_floating_point():
            raise TypeError(f"{name} must be log-probabilities in floating point, not {values.dtype}")
        trailing = (states, states) if name == "transitions" else (states,)
        parameters.append(as_rows(name, values.to(emissions), leading + trailing, exact=len(trailing)))
    return parameters


def _run(
    emissions: Tensor, parameters: list[Tensor], lengths: Tensor | None, merge: Tensor | None, maximise: bool
) -> tuple[Tensor, Tensor]:
    batch, bands, frames, states = emissions.shape
    if not bands or not states:
        raise ValueError("emissions must have at least one band and one state")
    lengths, merges = as_lengths(lengths, batch, frames), as_merges(merge, batch, frames)
    return recursion(emissions, *parameters, lengths, merges, maximise)
