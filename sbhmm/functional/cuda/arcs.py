"""Transitions as a list of the ways into each state, made without reading them on the host."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor


class Arcs(NamedTuple):
    """Each state lists every source, with those that may lead to it first. None has more of those than `degree`."""

    sources: Int[Tensor, "slots states"]
    weights: Float[Tensor, "rows bands slots states"]
    degree: Int[Tensor, ""]


def find_arcs(transitions: Float[Tensor, "rows bands states states"]) -> Arcs:
    """The arcs that any row or band allows. Sources keep their order, so that a tie goes to the lower."""
    allowed = (transitions != -torch.inf).flatten(0, 1).any(0).int()
    sources = allowed.argsort(dim=0, descending=True, stable=True).contiguous()
    weights = transitions.gather(2, sources.expand_as(transitions)).contiguous()
    return Arcs(sources.int(), weights, allowed.sum(0, dtype=torch.int32).amax())
