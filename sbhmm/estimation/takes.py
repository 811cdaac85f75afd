"""Takes in padded batches, each tied to the rows of the bank that its graph visits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.models import Bank, Graph
from sbhmm.ragged import Ragged

# Frames times Gaussians and features in a batch: enough to hide torch's overhead, and few enough to stay in the cache.
_BATCH_CELLS = 600_000


class Takes(NamedTuple):
    """`frames` says where each frame was in the features that the batch was cut from."""

    features: Float[Tensor, "takes frames dims"]
    lengths: Int[Tensor, " takes"]
    rows: Int[Tensor, "takes nodes"]
    graph: Graph
    frames: Int[Tensor, "takes frames"]


def batch_takes(
    bank: Bank, features: Ragged, graphs: Sequence[Graph], speakers: Int[Tensor, " takes"] | None = None
) -> list[Takes]:
    """Batch takes, each with a graph and one of the bank's speakers: by default the first.

    A take too short for its graph has its frames repeated, so that one quick take neither drops out nor limits the
    state count for everybody. Takes of one text should share a graph object.
    """
    if len(graphs) != len(features) or not features.lengths.all():
        raise ValueError("every take needs a graph and at least one frame")
    speakers = torch.zeros_like(features.lengths) if speakers is None else speakers
    distinct = list({id(graph): graph for graph in graphs}.values())
    numbers = {id(graph): number for number, graph in enumerate(distinct)}
    kinds = torch.tensor([numbers[id(graph)] for graph in graphs], dtype=torch.int64)
    nodes, fewest = torch.tensor([(len(each.units), int(each.fewest_frames)) for each in distinct]).view(-1, 2)[kinds].T
    lengths = features.lengths.maximum(fewest)

    batches = []
    for members in map(
        torch.tensor, _similar_sizes(nodes.tolist(), lengths.tolist(), bank.means.shape[1], features.values.shape[1])
    ):
        present, places = kinds[members].unique(return_inverse=True)
        graph = Graph(*(part[places] for part in Graph.stack([distinct[kind] for kind in present.tolist()])))
        stretched = lengths[members, None]
        times = torch.arange(int(stretched.max())).minimum(stretched - 1)
        frames = features.starts[members, None] + times * features.lengths[members, None] // stretched
        batches.append(
            Takes(features.values[frames], stretched[:, 0], bank.rows(speakers[members], graph), graph, frames)
        )
    return batches


def _similar_sizes(nodes: list[int], lengths: list[int], mixtures: int, columns: int) -> Iterator[list[int]]:
    batch: list[int] = []
    longest = 0
    for index in sorted(range(len(nodes)), key=lambda index: (nodes[index], lengths[index])):
        longest = max(longest, lengths[index])
        # A take costs its frames' Gaussians, its matrix of transitions and its features.
        cells = nodes[index] * (longest * mixtures + nodes[index]) + columns * longest
        if batch and (len(batch) + 1) * cells > _BATCH_CELLS:
            yield batch
            batch, longest = [], lengths[index]
        batch.append(index)
    if batch:
        yield batch
