"""What the speaker-independent model makes of an utterance, before any speaker is scored."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import softplus

from sbhmm.features import Speech
from sbhmm.features.trajectories import quiet_levels
from sbhmm.functional import stream_log_likelihoods, viterbi
from sbhmm.models import Graph, SpeakerModel
from sbhmm.ragged import Ragged

# A filter that never comes within this of the utterance's loudest has been cut off. In nats of energy: 69 dB.
_MISSING_DEPTH = 16.0
# So have the filters on the slope of the cut.
_SLOPE_FILTERS = 2
# Noise this far above the speech leaves nothing of any model.
_DEAFENING = 15.0


class Heard(NamedTuple):
    """`best_fit` is the highest log-likelihood that any of the seed's states gives each frame in each stream."""

    speech: Speech
    noise: Float[Tensor, "utterances filters"] | None
    best_fit: Float[Tensor, "frames streams"]


class Listener:
    """It knows nothing of the noise, or of any other utterance. The noise that it finds carries no gradient."""

    def __init__(self, model: SpeakerModel, graph: Graph, exponents: Tensor, compensating: bool) -> None:
        self.model, self.graph, self.exponents = model, graph, exponents
        self.compensation = model.compensation if compensating else None
        self.rows = model.seeds.rows(torch.tensor([0]), graph)
        self.seed, self.spectra = model.seeds.mixtures(self.rows), model.seeds.spectra[self.rows]
        self.topology = graph.topology(model.seeds.stay_logits[self.rows].mean(-1, keepdim=True))

    def __call__(self, speech: Speech) -> Heard:
        # A quick take has its frames repeated, to pass through every state.
        speech = speech.stretched(int(self.graph.fewest_frames))
        noise = None
        if self.compensation is not None:
            speech = self._with_missing_bands_drowned(speech)
            with torch.no_grad():
                noise = quiet_levels(speech.log_energies)
                path = self._best_path(self._fits(speech.features, noise), speech.features)
                expected = (self.seed.log_weights.mT.exp() * self.spectra).sum(-2)[0, path]
                noise = self.compensation.refine(noise, speech.log_energies, expected)
        features = speech.features
        return Heard(speech, noise, self._fits(features, noise).amax(-1)[features.owners, :, features.times])

    def _with_missing_bands_drowned(self, speech: Speech) -> Speech:
        """A constant, deafening noise in a filter makes every model and every frame the same there."""
        energies = speech.log_energies
        peaks = energies.reduce("amax", energies.values.detach())
        loudest = peaks.amax(1, keepdim=True)
        missing = _cut_off(peaks < loudest - _MISSING_DEPTH)
        if not missing.any():
            return speech
        drowned = energies.values.where(~missing[energies.owners], (loudest + _DEAFENING)[energies.owners])
        return self.model.front_end.from_energies(Ragged(drowned, energies.lengths))

    def _fits(self, features: Ragged, noise: Tensor | None) -> Float[Tensor, "utterances streams frames nodes"]:
        seed = self.seed
        if self.compensation is not None:
            means, variances = self.compensation(self.spectra, seed.variances, noise)
            seed = seed._replace(means=means[:, 0], variances=variances[:, 0])
        return stream_log_likelihoods(features.pad(), seed)

    def _best_path(self, fits: Tensor, features: Ragged) -> Int[Tensor, " frames"]:
        emissions = torch.einsum("usfn,s->ufn", fits, self.exponents.to(fits))
        transitions, initial, final = (part[0, 0] for part in self.topology)
        return viterbi(emissions, transitions, initial, features.lengths, final).path[features.owners, features.times]

    def reliability(self, heard: Heard) -> Ragged:
        """Cues to each frame's worth in each stream, scaled to about ±1."""
        energies, settings = heard.speech.log_energies, self.model.description.features
        noise = (quiet_levels(energies) if heard.noise is None else heard.noise)[energies.owners]
        averaging, levels = settings.band_averages().to(noise), energies.values.clamp(max=0)
        fit = heard.best_fit / torch.tensor(settings.stream_sizes)
        snr = softplus(energies.values - noise) @ averaging
        cues = (
            snr / 2 - 1.5,
            energies.reduce("mean", snr)[energies.owners] / 2 - 1.5,
            levels @ averaging / 3 + 3,
            noise.clamp(max=0) @ averaging / 3 + 3.5,
            (levels.logsumexp(1, keepdim=True) / 3 + 1).expand_as(snr),
            3 * (fit - energies.reduce("mean", fit)[energies.owners]),
        )
        return Ragged(torch.stack(cues, -1).clamp(-4, 4), energies.lengths)


def _cut_off(silent: Bool[Tensor, "utterances filters"]) -> Bool[Tensor, "utterances filters"]:
    """The run of silent filters at the top, if it is longer than a slope, and the slope below it."""
    run = silent.flip(1).cumprod(1).sum(1, keepdim=True)
    return (torch.arange(silent.shape[1], 0, -1) <= run + _SLOPE_FILTERS) & (run > _SLOPE_FILTERS)
