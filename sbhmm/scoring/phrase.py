"""Whether the claimed words were said: how they fit, beside any other words in the claimed voice."""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import one_hot

from sbhmm.features import Speech
from sbhmm.features.trajectories import in_pause
from sbhmm.functional import exact_matmul, viterbi
from sbhmm.functional.own_gaussians import own_log_likelihoods, weighted_sum
from sbhmm.models import Graph, SpeakerModel
from sbhmm.placement import constant, sent
from sbhmm.ragged import Ragged

# Other words are tried until they have this many states: the speaker's own first, and then the commonest.
_MOST_STATES = 256
# How far a stream may fall below its best state, in nats for each coefficient.
_FLOOR = 0.5
# How far a frame's likeness may fall below a perfect match, in the same units.
_LEAST_LIKENESS = -2.0


def vocabulary(model: SpeakerModel, graph: Graph, speaker: int) -> tuple[int, ...]:
    """The graph's words, and those that the speaker might have said instead."""
    enrolled = model.bank.enrolled
    priority = enrolled[model.cohort].sum(0) / (len(model.cohort) + 1)
    priority[len(model.seeds.state_counts) :] = 0
    priority[enrolled[speaker]], priority[graph.units] = 1, 2
    order = priority.argsort(descending=True, stable=True)
    wanted = (model.bank.state_counts[order].cumsum(0) <= _MOST_STATES) & (priority[order] > 0)
    return tuple(sorted(order[wanted | (priority[order] == 2)].tolist()))


class PhraseCheck:
    """For speakers with one vocabulary. A word that one lacks is the seed's, moved by that speaker's shift."""

    @torch.no_grad()
    def __init__(
        self,
        model: SpeakerModel,
        graph: Graph,
        units: tuple[int, ...],
        speakers: Int[Tensor, " speakers"],
        shifts: Float[Tensor, "speakers columns"],
    ) -> None:
        bank, seeds, description = model.bank, model.seeds, model.description
        self.compensation = model.compensation if description.scoring.compensation else None
        self.exponents = constant([stream.exponent for stream in description.features.streams], bank.means)
        self.sizes, device = constant(bank.stream_sizes, bank.means), model.device
        self.shares = self.exponents.repeat_interleave(self.sizes.long(), output_size=sum(bank.stream_sizes))
        loop = Graph.loop(units, bank.state_counts.tolist())
        # Every state is as likely to be left as not, so that the paths differ only in how their frames fit.
        topologies = (each.topology(bank.means.new_zeros(1, len(each.units), 1)) for each in (graph, loop))
        self.topologies = [[part[0, 0] for part in topology] for topology in topologies]
        same = (graph.units[:, None] == loop.units) & (graph.positions[:, None] == loop.positions)
        self.loop, self.nodes = loop.to(device), sent(same.int().argmax(1), device)
        self.words = constant(one_hot((graph.positions == 0).cumsum(0) - 1), bank.means)
        # A word's first and last states take in the pauses round it, whether or not its enrolment had any.
        self.word_edges = self.loop.starts | self.loop.ends

        own = bank.enrolled[speakers][:, loop.units]
        states = bank.blank(torch.ones(len(own), len(units), dtype=torch.bool), bank.state_counts[list(units)])
        places, self.own_shares = (
            torch.arange(own.numel(), device=device).view(own.shape),
            sent(own.float().mean(1), device),
        )
        states.copy_rows(places[own], bank, (bank.first_rows[speakers][:, loop.units] + loop.positions)[own])
        lacking, nodes = (~own).nonzero().T
        rows = seeds.first_rows[0, loop.units[nodes]] + loop.positions[nodes]
        states.copy_rows(places[~own], seeds, rows)
        moved = seeds.all_means(rows) + shifts[lacking, None]
        states.set_gaussians(places[~own], moved, seeds.log_variances[rows].exp())
        self.mixtures, self.spectra = states.mixtures(places), states.spectra[places]

        words = [description.units[unit] for unit in graph.units[graph.positions == 0].tolist()]
        heard = ([description.voices[speaker].heard[word] for word in words] for speaker in speakers.tolist())
        self.usual_frames = constant([sum(word.frames / word.takes for word in each) for each in heard], bank.means)

    @torch.no_grad()
    def __call__(
        self,
        speech: Speech,
        claims: Int[Tensor, " trials"],
        noise: Float[Tensor, "trials filters"] | None,
        unknown: Int[Tensor, " trials"] | None = None,
    ) -> dict[str, Float[Tensor, " trials"]]:
        """Cues that fall as the phrase fits worse, each for its worst word. Calibration can leave a unit `unknown`."""
        frames, pauses = speech.features, in_pause(speech.log_energies, noise)
        fits, likeness = self._fits(frames, claims, noise, unknown)
        fits *= ~(pauses[:, None] & self.word_edges)
        padded = frames.pad(fits)
        claimed, free = (
            frames.unpad(viterbi(each, transitions, initial, frames.lengths, final).path).clamp(min=0)
            for each, (transitions, initial, final) in zip(
                (padded.index_select(2, self.nodes), padded), self.topologies, strict=True
            )
        )
        visited = self.nodes[claimed]
        on_path, off_path = fits.gather(1, torch.stack([visited, free], 1)).unbind(1)
        spoken = ~(pauses & self.word_edges[visited])
        by_frame = torch.stack([torch.ones_like(on_path), spoken, on_path, spoken * likeness, on_path - off_path])
        by_state = fits.new_zeros(len(by_frame), len(frames) * len(self.nodes))
        by_state.index_add_(1, frames.owners * len(self.nodes) + claimed, by_frame)
        durations, heard, fit, likeness, lead = by_state.view(len(by_frame), len(frames), -1).unbind()

        # Each cue is a mean over a word's frames, or over its states.
        each_state = torch.ones_like(durations)
        totals = torch.stack([fit, likeness, lead, fit / heard.clamp(min=1), -(durations == 1).float()])
        counts = torch.stack([heard, heard, heard, each_state, each_state])
        means = exact_matmul(totals, self.words) / exact_matmul(counts, self.words).clamp(min=1)
        frame_fit, likeness, lead, state_fit, hurried = means.amin(2).unbind()
        lead, own_words = lead.clamp(max=0), self.own_shares[claims]
        return {
            "frame fit": frame_fit,
            "likeness": likeness,
            "state fit": state_fit,
            "hurried states": hurried,
            "lead over other words": lead,
            "lead over own words": lead * own_words,
            "own words": own_words,
            "brevity": (frames.counts / self.usual_frames[claims]).log().clamp(max=0),
        }

    def _fits(
        self, frames: Ragged, claims: Int[Tensor, " trials"], noise: Tensor | None, unknown: Tensor | None
    ) -> tuple[Float[Tensor, "frames nodes"], Float[Tensor, " frames"]]:
        """Log-likelihoods less that of each frame's best state, and how like any state at all each frame is."""
        mixtures = self.mixtures.pick(claims)
        if self.compensation and noise is not None:
            means, variances = self.compensation(
                self.spectra.index_select(0, claims)[:, None], mixtures.variances[:, None], noise
            )
            mixtures = mixtures._replace(means=means[:, 0], variances=variances[:, 0])
        fits = own_log_likelihoods(frames, mixtures)
        if unknown is not None:
            fits += frames.spread((unknown[:, None] != self.loop.units).log())
        fits = weighted_sum(
            self.exponents, fits.clamp_(min=fits.amax(-1, keepdim=True) - _FLOOR * self.sizes[:, None, None])
        )
        best, nodes = fits.max(-1)
        variances = mixtures.variances.flatten(0, 1).index_select(0, frames.owners * len(self.word_edges) + nodes)
        peaks = -0.5 * exact_matmul((math.tau * variances).log().mean(1), self.shares)
        return fits.sub_(best[:, None]), ((best - peaks) / self.shares.sum()).clamp(min=_LEAST_LIKENESS)
