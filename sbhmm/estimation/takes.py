"""Takes in padded batches, each tied to the rows of the bank that its graph visits."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.models import Bank, Graph
from sbhmm.placement import batch_scale, sent
from sbhmm.ragged import Ragged
from sbhmm.shelf import Shelf
from sbhmm.team import Team

# Frames times Gaussians and features in a batch: enough to hide torch's overhead, and few enough to stay in the cache.
_BATCH_CELLS = 1_200_000
# Batches are kept for the next pass while their features fit in this, and otherwise are cut again.
_KEPT_BYTES = 2**27


class Takes(NamedTuple):
    """`frames` says where each frame was in the features that the batch was cut from. `lengths` are on the host."""

    features: Float[Tensor, "takes frames dims"]
    lengths: Int[Tensor, " takes"]
    rows: Int[Tensor, "takes nodes"]
    graph: Graph
    frames: Int[Tensor, "takes frames"]


class _Batches(Sequence[Takes]):
    def __init__(self, cut: Callable[[Tensor], Takes], members: list[list[int]], room: int) -> None:
        self._cut, self._members, self._room = cut, members, room
        self._kept: dict[int, Takes] = {}

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Takes]:
        """A `Sequence`'s own would take an `IndexError` in cutting a batch for the end, and drop the rest."""
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if index in self._kept:
            return self._kept[index]
        takes = self._cut(torch.tensor(self._members[index]))
        self._room -= takes.features.nbytes + takes.graph.moves.nbytes
        if self._room >= 0:
            self._kept[index] = takes
        return takes


def batch_takes(
    bank: Bank,
    features: Ragged | Shelf,
    graphs: Sequence[Graph],
    speakers: Int[Tensor, " takes"] | None = None,
    team: Team = Team(),
) -> Sequence[Takes]:
    """Batch this process's share of the takes, each with a graph and one of the bank's speakers: by default the first.

    A take too short for its graph has its frames repeated, so that one quick take neither drops out nor limits the
    state count for everybody. Takes of one text should share a graph object.
    """
    if len(graphs) != len(features) or not features.lengths.all():
        raise ValueError("every take needs a graph and at least one frame")
    speakers = torch.zeros_like(features.lengths) if speakers is None else speakers.cpu()
    distinct = list({id(graph): graph for graph in graphs}.values())
    numbers = {id(graph): number for number, graph in enumerate(distinct)}
    kinds = torch.tensor([numbers[id(graph)] for graph in graphs], dtype=torch.int64)
    nodes, fewest = torch.tensor([(len(each.units), int(each.fewest_frames)) for each in distinct]).view(-1, 2)[kinds].T
    lengths, device = features.lengths.maximum(fewest), bank.means.device

    def cut(members: Tensor) -> Takes:
        present, places = kinds[members].unique(return_inverse=True)
        graph = Graph(*(part[places] for part in Graph.stack([distinct[kind] for kind in present.tolist()])))
        own, stretched = features.select(members).to(device), lengths[members, None]
        times = torch.arange(int(stretched.max())).minimum(stretched - 1) * own.lengths[:, None] // stretched
        padded = own.values.index_select(0, sent(own.starts[:, None] + times, device).flatten()).unflatten(
            0, times.shape
        )
        frames = sent(features.starts[members, None] + times, device)
        return Takes(padded, stretched[:, 0], bank.rows(speakers[members], graph), graph.to(device), frames)

    sizes, scale = list(zip(nodes.tolist(), lengths.tolist(), strict=True)), batch_scale(device)
    order = team.share(sorted(range(len(sizes)), key=sizes.__getitem__))
    members = _similar_sizes(order, sizes, bank.means.shape[1], features.width, _BATCH_CELLS * scale)
    return _Batches(cut, list(members), _KEPT_BYTES * scale)


def _similar_sizes(
    order: Sequence[int], sizes: list[tuple[int, int]], mixtures: int, columns: int, budget: int
) -> Iterator[list[int]]:
    batch: list[int] = []
    longest = 0
    for index in order:
        nodes, length = sizes[index]
        longest = max(longest, length)
        # A take costs its frames' Gaussians, its matrix of transitions and its features.
        if batch and (len(batch) + 1) * (nodes * (longest * mixtures + nodes) + columns * longest) > budget:
            yield batch
            batch, longest = [], length
        batch.append(index)
    if batch:
        yield batch
