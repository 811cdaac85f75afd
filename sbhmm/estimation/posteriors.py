"""The expectation step: how much each frame of each take belongs to each component of each state."""

from typing import Literal, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.functional import Topology, forward_backward, viterbi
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
    best = components.amax(1, keepdim=True)
    if alignment == "soft":
        shares = (components - best).exp_()
        totals = shares.sum(1, keepdim=True)
        emissions = (best + totals.log())[:, 0]
    else:
        shares = (components == best).to(components)
        totals, emissions = shares.sum(1, keepdim=True), best[:, 0]
    transitions, initial, final = (part[:, 0] for part in topology)
    if alignment == "flat":
        frames, nodes = (torch.arange(size, device=final.device) for size in emissions.shape[1:])
        even = frames * (final.argmax(1, keepdim=True) + 1) // sent(lengths, final.device)[:, None]
        emissions = emissions.where(even[..., None] == nodes, -torch.inf)

    # A score's derivatives are the expected counts of what it adds up.
    with torch.inference_mode(False), torch.enable_grad():
        # Only copies of tensors made in inference mode can take part in a derivative.
        counted = emissions.detach().clone().requires_grad_(), transitions.detach().clone().requires_grad_()
        initial, lengths, final = initial.clone(), lengths.clone(), final.clone()
        scores, _ = (forward_backward if alignment == "soft" else viterbi)(*counted, initial, lengths, final)
        occupancies, arcs = torch.autograd.grad(scores.sum(), counted)
    return Posteriors(scores.detach(), shares.mul_(occupancies[:, None] / totals), arcs.diagonal(0, 1, 2))
