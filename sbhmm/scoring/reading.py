"""One recording read as one phrase: how each frame fits each state, and when each frame was."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.audio import Clip
from sbhmm.data import normalise_text
from sbhmm.errors import require
from sbhmm.features import extract
from sbhmm.features.extraction import shortfall
from sbhmm.functional import stream_log_likelihoods, viterbi
from sbhmm.models import Graph, SpeakerModel
from sbhmm.ragged import Ragged
from sbhmm.scoring.listening import Hypothesis, Listener
from sbhmm.scoring.recombination import Recombination

Spans = Float[Tensor, "frames start_and_end"]


class Reading:
    """`emissions` are compensated, floored and weighted as in scoring: the speaker's, and then the seed's.

    With no `speaker`, the seed stands in for one. `spans` are in seconds of the recording.
    """

    emissions: Float[Tensor, "2 frames nodes streams"]
    stay_logits: Float[Tensor, " nodes"]

    @torch.no_grad()
    def __init__(self, model: SpeakerModel, clip: Clip, phrase: str, speaker: int | None) -> None:
        description = model.description
        require(description.task == "verify", "this model identifies speakers, and has no words to align")
        self.model, self.phrase, self.scoring = model, normalise_text(phrase), description.scoring
        self.graph, self._speaker = model.graph(self.phrase), speaker
        if speaker is not None:
            require(0 <= speaker < len(description.speakers), f"the model has no speaker number {speaker}")
            enrolled = speaker in model.bank.speakers_with(self.graph)
            require(enrolled, f"{description.speakers[speaker]} has not enrolled every word of {self.phrase!r}")

        speech, nodes = extract(model.front_end, [clip]), len(self.graph.units)
        problem = shortfall(clip, int(speech.lengths), -(-nodes // 2))
        require(not problem, str(problem))
        self.speech = speech.stretched(nodes)
        assert self.speech.origins is not None
        self.origins = self.speech.origins.values
        edges = model.front_end.frame_edges(len(clip.samples), clip.rate)
        self.spans = shared_out(edges.unfold(0, 2, 1), self.origins)
        self._listen()

    def _listen(self) -> None:
        speech, heard, weights = self.speech, None, self._exponents()
        if self.scoring.listens:
            listener = Listener(self.model, self.graph, self.scoring)
            speech, (heard, *_) = listener(speech)
            if self.scoring.weighting == "learned" and self.model.weights and self.model.weights.kind == "network":
                weights = weights * self.model.weights.for_frames(listener.reliability(speech, heard))[:, None]
        if self.scoring.weighting not in ("equal", "learned") and self.scoring.weights_as == "exponent":
            recombination = Recombination(self.model, self.phrase, self.graph, self.scoring, speech)
            weights = weights * recombination.weights()[:, None]
        self.emissions = weights * self._fits(speech.features.values, heard)

    def _exponents(self) -> Float[Tensor, "#2 1 #nodes streams"]:
        model = self.model
        exponents = torch.tensor(self.scoring.exponents(model.description.features.streams))
        if self.scoring.weighting != "learned" or not model.weights:
            return exponents.view(1, 1, 1, -1)
        speakers = torch.tensor([] if self._speaker is None else [self._speaker], dtype=torch.int64)
        return (
            exponents * model.weights.for_states(model.seeds.rows(torch.tensor([0]), self.graph)[0], speakers)[:, None]
        )

    def _fits(self, features: Tensor, heard: Hypothesis | None) -> Float[Tensor, "2 frames nodes streams"]:
        seeds = self.model.seeds
        bank = seeds if self._speaker is None else self.model.bank
        rows, seed_rows = (
            bank.rows(torch.tensor([self._speaker or 0]), self.graph),
            seeds.rows(torch.tensor([0]), self.graph),
        )
        self.stay_logits = bank.stay_logits[rows[0]].mean(-1)
        mixtures = bank.mixtures(rows).joined(seeds.mixtures(seed_rows))
        if heard and heard.noise is not None and self.model.compensation:
            spectra = torch.cat([bank.spectra[rows], seeds.spectra[seed_rows]])
            means, variances = self.model.compensation(spectra, mixtures.variances, heard.noise)
            mixtures = mixtures._replace(means=means[0], variances=variances[0])
        fits = stream_log_likelihoods(features, mixtures).movedim(1, -1)
        if heard is None:
            return fits
        floors = -(self.scoring.floor or torch.inf) * torch.tensor(mixtures.stream_sizes)
        return (fits - heard.best_fit[:, None]).maximum(floors)


def best_path(
    graph: Graph, stay_logits: Float[Tensor, " nodes"], emissions: Float[Tensor, "frames nodes"]
) -> Int[Tensor, " frames"]:
    """The likeliest path that finishes the graph."""
    transitions, initial, final = (part[0, 0] for part in graph.topology(stay_logits[None, :, None]))
    best = viterbi(emissions[None], transitions, initial, None, final)
    require(best.score.isfinite(), "it is not sound: no alignment fits it")
    return best.path[0]


def shared_out(spans: Spans, frames: Int[Tensor, " picked"]) -> Float[Tensor, "picked start_and_end"]:
    """The spans of rising `frames`. The repeats of a frame divide its span evenly."""
    repeats = Ragged(frames, frames.unique_consecutive(return_counts=True)[1])
    fractions = (repeats.times[:, None] + torch.arange(2)).double() / repeats.lengths[repeats.owners, None]
    return torch.lerp(spans[frames, :1], spans[frames, 1:], fractions)
