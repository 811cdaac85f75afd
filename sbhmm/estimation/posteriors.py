"""The expectation step: how much each frame of each take belongs to each component of each state."""

from typing import Literal, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.functional import Topology, expected_counts
from sbhmm.placement import sent

# An even share of the frames to each state, the best path, or all paths.
Alignment = Literal["flat", "hard", "soft"]


class Posteriors(NamedTuple):
    log_likelihoods: Float[Tensor, " takes"]
    components: Float[Tensor, "takes mixtures frames nodes"]
    stays: Float[Tensor, "takes nodes"]


def posteriors(
    components: Float[Tensor, "takes mixtures frames nodes"],
    topology: Topology,
    lengths: Int[Tensor, " takes"],
    alignment: Alignment,
) -> Posteriors:
    """γ (A.5), and ξ (A.4) summed over each self-loop, from the components' weighted log-densities in one band."""
    components = components.mT  # As they lie in memory.
    best = components.amax(1, keepdim=True)
    if alignment == "soft":
        shares = (components - best).exp_()
        totals = shares.sum(1, keepdim=True)
        emissions = (best + totals.log())[:, 0].mT
    else:
        shares = (components == best).to(components)
        totals, emissions = shares.sum(1, keepdim=True), best[:, 0].mT
    transitions, initial, final = (part[:, 0] for part in topology)
    if alignment == "flat":
        frames, nodes = (torch.arange(size, device=final.device) for size in emissions.shape[1:])
        even = frames * (final.argmax(1, keepdim=True) + 1) // sent(lengths, final.device)[:, None]
        emissions = emissions.where(even[..., None] == nodes, -torch.inf)

    scores, occupancies, arcs = expected_counts(emissions, transitions, initial, lengths, final, alignment != "soft")
    return Posteriors(
        scores, shares.mul_(totals.reciprocal_().mul_(occupancies.mT[:, None])).mT, arcs.diagonal(0, 1, 2)
    )
