"""Whether the claimed words were said: how they fit, beside any other words in the claimed voice."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.functional import Mixtures, stream_log_likelihoods, viterbi
from sbhmm.models import Graph, SpeakerModel
from sbhmm.ragged import Ragged

# Other words are tried until they have this many states: the speaker's own first, and then the commonest.
_MOST_STATES = 256
# How far a stream may fall below its best state, in nats for each coefficient.
_FLOOR = 0.5


class PhraseCheck:
    """For one speaker and phrase. A word that the speaker lacks is the seed's, moved by the speaker's `shift`."""

    @torch.no_grad()
    def __init__(self, model: SpeakerModel, graph: Graph, speaker: int, shift: Float[Tensor, " columns"]) -> None:
        bank, seeds, description = model.bank, model.seeds, model.description
        self.compensation = model.compensation if description.scoring.compensation else None
        self.exponents = torch.tensor([stream.exponent for stream in description.features.streams])
        units = _vocabulary(model, graph, speaker)
        self.loop = Graph.loop(units.tolist(), bank.state_counts.tolist())
        own = bank.enrolled[speaker, self.loop.units]
        self.own_share = own.float().mean()

        states = bank.blank(torch.ones(1, len(units), dtype=torch.bool), bank.state_counts[units])
        for source, row, nodes in ((bank, speaker, own), (seeds, 0, ~own)):
            states.copy_rows(nodes, source, source.first_rows[row, self.loop.units[nodes]] + self.loop.positions[nodes])
        states.set_gaussians(~own, states.all_means(~own) + shift, states.log_variances[~own].exp())
        self.mixtures, self.spectra = states.mixtures(torch.arange(len(own))[None]), states.spectra[None]
        stays = states.stay_logits.mean(-1, keepdim=True)[None]
        self.nodes = (
            ((graph.units[:, None] == self.loop.units) & (graph.positions[:, None] == self.loop.positions))
            .int()
            .argmax(1)
        )
        self.topologies = [
            [part[0, 0] for part in topology]
            for topology in (graph.topology(stays[:, self.nodes]), self.loop.topology(stays))
        ]
        self.words = (graph.positions == 0).cumsum(0) - 1
        heard = [
            description.voices[speaker].heard[description.units[unit]]
            for unit in graph.units[graph.positions == 0].tolist()
        ]
        self.usual_frames = sum(each.frames / each.takes for each in heard)

    @torch.no_grad()
    def __call__(
        self,
        frames: Ragged,
        noise: Float[Tensor, "utterances filters"] | None,
        unknown: Int[Tensor, " utterances"] | None = None,
    ) -> dict[str, Float[Tensor, " utterances"]]:
        """Cues that fall as the phrase fits worse, each for its worst word. A rehearsal can leave a unit `unknown`."""
        fits = self._fits(frames, noise, unknown)
        claimed, free = (
            viterbi(each, transitions, initial, frames.lengths, final).path[frames.owners, frames.times]
            for each, (transitions, initial, final) in zip((fits[..., self.nodes], fits), self.topologies, strict=True)
        )
        on_path, off_path = (fits[frames.owners, frames.times, path] for path in (self.nodes[claimed], free))
        cells = frames.owners * len(self.nodes) + claimed
        durations, fit, lead = (
            torch.zeros(len(frames) * len(self.nodes)).index_add_(0, cells, each).view(len(frames), -1)
            for each in (torch.ones_like(on_path), on_path, on_path - off_path)
        )
        membership = torch.nn.functional.one_hot(self.words).float()

        def worst_word(totals: Tensor, counts: Tensor) -> Tensor:
            return ((totals @ membership) / (counts @ membership)).amin(1)

        each_state, pace = torch.ones_like(durations), (frames.lengths / self.usual_frames).log()
        lead = worst_word(lead, durations).clamp(max=0)
        return {
            "frame fit": worst_word(fit, durations),
            "state fit": worst_word(fit / durations, each_state),
            "hurried states": worst_word(-(durations == 1).float(), each_state),
            "lead over other words": lead,
            "lead over own words": lead * self.own_share,
            "own words": self.own_share.expand_as(lead),
            "brevity": pace.clamp(max=0),
        }

    def _fits(
        self, frames: Ragged, noise: Tensor | None, unknown: Tensor | None
    ) -> Float[Tensor, "utterances frames nodes"]:
        """Log-likelihoods, less that of each frame's best state."""
        mixtures: Mixtures = self.mixtures
        if self.compensation and noise is not None:
            means, variances = self.compensation(self.spectra, mixtures.variances, noise)
            mixtures = mixtures._replace(means=means[:, 0], variances=variances[:, 0])
        fits = stream_log_likelihoods(frames.pad(), mixtures)
        if unknown is not None:
            fits.masked_fill_((unknown[:, None] == self.loop.units)[:, None, None], -torch.inf)
        floors = fits.amax(-1, keepdim=True) - _FLOOR * torch.tensor(mixtures.stream_sizes)[:, None, None]
        fits = (fits.maximum(floors) * self.exponents[:, None, None]).sum(1)
        return fits - fits.amax(-1, keepdim=True)


def _vocabulary(model: SpeakerModel, graph: Graph, speaker: int) -> Int[Tensor, " units"]:
    enrolled = model.bank.enrolled
    priority = enrolled[model.cohort].sum(0) / (len(model.cohort) + 1)
    priority[len(model.seeds.state_counts) :] = 0
    priority[enrolled[speaker]], priority[graph.units] = 1, 2
    order = priority.argsort(descending=True, stable=True)
    wanted = (model.bank.state_counts[order].cumsum(0) <= _MOST_STATES) & (priority[order] > 0)
    return order[wanted | (priority[order] == 2)]
