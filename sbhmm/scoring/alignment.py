"""Where each word or phone lies in an utterance, by speaker-independent models."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from sbhmm.estimation import batch_takes
from sbhmm.functional import stream_log_likelihoods, viterbi
from sbhmm.functional.own_gaussians import weighted_sum
from sbhmm.models import Bank, Graph, PhoneSet
from sbhmm.placement import constant
from sbhmm.ragged import Ragged


class Segments(NamedTuple):
    """Stretches of one unit each, which fill the utterances in turn."""

    lengths: Int[Tensor, " segments"]
    units: Int[Tensor, " segments"]
    utterances: Int[Tensor, " segments"]


class Segmentation(NamedTuple):
    """For utterances end to end: each frame's unit, and whether that is the unit's last frame."""

    units: Int[Tensor, " frames"]
    ends: Bool[Tensor, " frames"]

    def segments(self, features: Ragged) -> Segments:
        last = self.ends.nonzero()[:, 0]
        found = last.diff(prepend=last.new_tensor([-1])), self.units[last], features.owners[last]
        return Segments(*(each.cpu() for each in found))


@torch.no_grad()
def align(bank: Bank, features: Ragged, graphs: Sequence[Graph], exponents: Sequence[float] = (1.0,)) -> Segmentation:
    """Force each utterance through its graph with the bank's first speaker, all streams moving together."""
    heard = features.lengths.nonzero()[:, 0].tolist()
    features, spare = Ragged(features.values, features.lengths[heard]).to(bank.means.device), len(features.values)
    found = features.values.new_zeros(3, spare + 1, dtype=torch.int64)
    for takes in batch_takes(bank, features, [graphs[index] for index in heard]):
        by_stream = stream_log_likelihoods(takes.features, bank.mixtures(takes.rows))
        emissions = weighted_sum(constant(exponents, by_stream), by_stream.transpose(0, 1))
        topology = takes.graph.topology(bank.stay_logits[takes.rows].mean(-1, keepdim=True))
        transitions, initial, final = (part[:, 0] for part in topology)
        path = viterbi(emissions, transitions, initial, takes.lengths, final).path.clamp(min=0)
        # The padding, and a short take's repeats, stand for a frame again, and go to a spare place.
        fresh = takes.frames.diff(prepend=takes.frames[:, :1] - 1) > 0
        units, positions = takes.graph.units.gather(1, path), takes.graph.positions.gather(1, path)
        found[:, takes.frames.where(fresh, spare)] = torch.stack([path, units, path - positions])
    nodes, units, first_nodes = found[:, :spare]
    return Segmentation(units, features.last_steps | (first_nodes != first_nodes.roll(-1)) | (nodes > nodes.roll(-1)))


def align_phones(phone_set: PhoneSet, bank: Bank, log_energies: Ragged, texts: Sequence[str]) -> Segmentation:
    graphs = {text: phone_set.graph(text) for text in set(texts)}
    return align(bank, phone_set.features(log_energies), [graphs[text] for text in texts])
