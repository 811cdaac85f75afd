"""When each word, phone and state of a phrase was spoken."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from sbhmm.audio import Clip
from sbhmm.features import FrontEnd
from sbhmm.features.trajectories import near_speech
from sbhmm.models import Graph, SpeakerModel
from sbhmm.models.phones import SILENCE
from sbhmm.ragged import Ragged
from sbhmm.scoring.alignment import align
from sbhmm.scoring.reading import Reading, Spans, best_path, shared_out

Tier = Literal["words", "phones", "states"]

# What a pause gains on a frame's best state in quiet, and loses to it in sound, in nats. A word then keeps a stop's
# closure, but doesn't reach across a pause for a cough.
_PAUSE_GAIN, _PAUSE_LOSS = 5.0, 10.0
# In a tightly trimmed take, the detector mistakes the weakest speech for the noise. So where no quiet lasts this many
# seconds, a frame within this many nats of the loudest is speech too: 26 dB.
_SURE_SILENCE, _SURE_SPEECH = 0.2, 6.0


class Interval(NamedTuple):
    start: float
    end: float
    label: str


@dataclass(frozen=True)
class Timeline:
    """Times are in seconds of a recording that lasts `seconds`, and pauses are the gaps between intervals.

    A word's states fill it, and are labelled `seven.1`, `seven.2` and so on. Its phones lie within it.
    """

    seconds: float
    words: tuple[Interval, ...]
    phones: tuple[Interval, ...]
    states: tuple[Interval, ...]

    @property
    def tiers(self) -> dict[Tier, tuple[Interval, ...]]:
        return {"words": self.words, "phones": self.phones, "states": self.states}


@torch.no_grad()
def timeline(model: SpeakerModel, clip: Clip, phrase: str, speaker: int | None = None) -> Timeline:
    """Force a recording through the phrase, with the models of one of the bank's speakers or else with the seeds.

    There are phones only if the model has phone HMMs and a pronunciation of every word.
    """
    reading = Reading(model, clip, phrase, speaker)
    graph, names = reading.graph, reading.phrase.split()
    nodes = _nodes(reading, _is_speech(model.front_end, clip)[reading.origins])
    word_of_node = (graph.positions == 0).cumsum(0) - 1
    words = word_of_node[nodes].where(nodes >= 0, -1)
    states = [
        f"{names[word]}.{place + 1}"
        for word, place in zip(word_of_node.tolist(), graph.positions.tolist(), strict=True)
    ]
    return Timeline(
        clip.seconds,
        tuple(_runs(words, names, reading.spans)),
        tuple(_phones(reading, words)),
        tuple(_runs(nodes, states, reading.spans)),
    )


def _is_speech(front_end: FrontEnd, clip: Clip) -> Bool[Tensor, " frames"]:
    """For every frame of the recording, since those that the front end drops tell most about the noise."""
    power, counts = front_end.power_spectra(torch.tensor(clip.samples)[None], clip.rate)
    log_energies = front_end.filterbank(power[0])
    speech = near_speech(Ragged(log_energies, counts), margin=0)
    runs, lengths = speech.unique_consecutive(return_counts=True)
    if (lengths * ~runs).max() * front_end.settings.hop_length >= _SURE_SILENCE * front_end.settings.rate:
        return speech
    levels = log_energies.logsumexp(1)
    return speech | (levels > levels.max() - _SURE_SPEECH)


def _nodes(reading: Reading, is_speech: Bool[Tensor, " frames"]) -> Int[Tensor, " frames"]:
    """Each frame's node in the phrase's graph, or -1 in a pause, which may come before and after any word.

    Word models have learnt the silence round their takes, and no model stands for silence alone. So it is the
    speech detector that says how well a pause fits.
    """
    state_counts = reading.model.seeds.state_counts.tolist()
    pause = [(), (len(state_counts),)]
    words = reading.graph.units[reading.graph.positions == 0].tolist()
    graph = Graph.choices([pause, *(slot for word in words for slot in ([(word,)], pause))], [*state_counts, 1])
    spoken = graph.units < len(state_counts)
    nodes = (spoken.cumsum(0) - 1).where(spoken, -1)

    fits = reading.emissions[0].sum(-1)
    # A frame also stands for any that were dropped after it.
    durations = reading.origins.diff(append=reading.origins[-1:]).clamp(min=1)
    pausing = fits.amax(1) + torch.where(is_speech, -_PAUSE_LOSS, _PAUSE_GAIN * durations)
    emissions = torch.cat([fits, pausing[:, None]], 1)[:, nodes]
    return nodes[best_path(graph, reading.stay_logits[nodes], emissions)]


def _phones(reading: Reading, words: Int[Tensor, " frames"]) -> Iterator[Interval]:
    """Each word is aligned on its own frames, so that no phone can stray from it."""
    phone_set, bank, names = reading.model.description.phones, reading.model.phones, reading.phrase.split()
    if not phone_set or not bank or not phone_set.lexicon.keys() >= set(names):
        return
    features, labels = phone_set.features(reading.speech.log_energies).values, list(phone_set.units)
    for place, name in enumerate(names):
        graph = phone_set.graph(name)
        own = Ragged.from_sequences([(words == place).nonzero()[:, 0]])
        frames = own.take(own.stretched_steps(int(graph.fewest_frames)))
        found = align(bank, frames.holding(features[frames.values]), [graph])
        spans = shared_out(reading.spans, frames.values)
        segments = found.ends.cumsum(0) - found.ends.long()
        phones = _runs(segments, [labels[unit] for unit in found.units[found.ends].tolist()], spans)
        yield from (phone for phone in phones if phone.label != SILENCE)


def _runs(indices: Int[Tensor, " frames"], labels: list[str], spans: Spans) -> Iterator[Interval]:
    """An interval for each run of frames that have the same index into `labels`, but for those of -1."""
    runs, lengths = indices.unique_consecutive(return_counts=True)
    for index, frames in zip(runs.tolist(), spans.split(lengths.tolist()), strict=True):
        if index >= 0:
            yield Interval(float(frames[0, 0]), float(frames[-1, 1]), labels[index])
