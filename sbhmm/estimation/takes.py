"""Training takes in padded batches, each tied to the rows of the bank that it trains."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sbhmm.models import Bank, Graph
from sbhmm.ragged import similar_lengths

# Frames times states in a batch: enough to hide torch's overhead, and few enough to stay in the cache.
_BATCH_CELLS = 64_000


class Takes(NamedTuple):
    features: Float[Tensor, "takes frames dims"]
    lengths: Int[Tensor, " takes"]
    rows: Int[Tensor, "takes nodes"]
    graph: Graph


def batch_takes(
    bank: Bank,
    features: Sequence[Float[Tensor, "frames dims"]],
    speakers: Sequence[int],
    transcripts: Sequence[Sequence[int]],
) -> list[Takes]:
    """Batch takes, each spoken by one of the bank's speakers and transcribed as a string of its units.

    A take with fewer frames than states has its frames repeated, so that one quick take neither drops out nor
    limits the state count for everybody.
    """
    if not all(map(len, features)) or not all(map(len, transcripts)):
        raise ValueError("every take needs at least one frame and one unit")
    state_counts = bank.state_counts.tolist()
    graphs = {units: Graph.chain(units, state_counts) for units in set(map(tuple, transcripts))}
    # Chains of one length differ only in their rows, so a batch of them needs no padding but for frames.
    by_size: dict[int, list[int]] = {}
    for index, units in enumerate(transcripts):
        by_size.setdefault(len(graphs[tuple(units)].units), []).append(index)

    batches = []
    for nodes, indices in by_size.items():
        stretched = [_stretch(features[index], nodes) for index in indices]
        for batch in similar_lengths([len(take) for take in stretched], _BATCH_CELLS // nodes):
            members = [indices[place] for place in batch]
            graph = Graph.stack([graphs[tuple(transcripts[index])] for index in members])
            padded = pad_sequence([stretched[place] for place in batch], batch_first=True)
            lengths = torch.tensor([len(stretched[place]) for place in batch])
            batches.append(
                Takes(padded, lengths, bank.rows(torch.tensor([speakers[i] for i in members]), graph), graph)
            )
    return batches


def _stretch(take: Tensor, frames: int) -> Tensor:
    return take if len(take) >= frames else take[torch.arange(frames) * len(take) // frames]
