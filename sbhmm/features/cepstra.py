"""Each stream's coefficients from the filterbank's log outputs, as one matrix product."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor, nn

from sbhmm.features.bands import Stream
from sbhmm.functional import exact_matmul

Basis = Literal["dct", "fourier", "identity"]


def band_basis(size: int, basis: Basis = "dct") -> Float[Tensor, "filters coefficients"]:
    """cos(a₁ π p (k + a₂) / K) / K, with k from 0 at the band's lower edge (eq. 17 and 18).

    `dct` has (a₁, a₂) = (1, ½), as MFCCs do, and `fourier` has (2, 0). `identity` passes the outputs through.
    """
    if basis == "identity":
        return torch.eye(size, dtype=torch.float64)
    a1, a2 = (1, 0.5) if basis == "dct" else (2, 0)
    indices = torch.arange(size, dtype=torch.float64)
    return torch.cos(a1 * math.pi / size * torch.outer(indices + a2, indices)) / size


class BandCepstra(nn.Module):
    """The streams' coefficients, side by side in the streams' order.

    With `deltas`, the filters' slopes follow the filters on the way in, and each stream's on the way out.
    """

    projection: Tensor

    def __init__(
        self, streams: Sequence[Stream], centres_hz: Sequence[float], basis: Basis = "dct", deltas: bool = False
    ) -> None:
        super().__init__()
        blocks = []
        for stream in streams:
            filters = stream.filters(centres_hz)
            block = torch.zeros(len(centres_hz), len(stream.coefficients), dtype=torch.float64)
            block[filters] = band_basis(len(filters), basis)[:, list(stream.coefficients)]
            blocks.append(torch.block_diag(block, block) if deltas else block)
        self.register_buffer("projection", torch.cat(blocks, 1), persistent=False)

    def forward(self, log_energies: Float[Tensor, "*batch filters"]) -> Float[Tensor, "*batch dims"]:
        return exact_matmul(log_energies, self.projection.to(log_energies))
