"""What the speaker-independent model makes of an utterance, before any speaker is scored."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import softplus

from sbhmm.features import Speech
from sbhmm.features.trajectories import quiet_levels
from sbhmm.functional import stream_log_likelihoods
from sbhmm.models import Graph, Scoring, SpeakerModel
from sbhmm.ragged import Ragged

# A filter that never comes within this of the utterance's loudest has been cut off. In nats of energy: 69 dB.
_MISSING_DEPTH = 16.0
# So have the filters on the slope of the cut.
_SLOPE_FILTERS = 2
# Noise this far above the speech leaves nothing of any model, and this far below it changes nothing.
_DEAFENING, _INAUDIBLE = 15.0, 50.0


class Hypothesis(NamedTuple):
    """A noise, or None for none, and the highest log-likelihood that any of the seed's states then gives."""

    noise: Float[Tensor, "utterances filters"] | None
    best_fit: Float[Tensor, "frames streams"]


class Listener:
    """It knows nothing of the noise, or of any other utterance. The noise that it finds carries no gradient."""

    def __init__(self, model: SpeakerModel, graph: Graph, scoring: Scoring) -> None:
        self.model, self.graph, self.scoring = model, graph, scoring
        self.compensation = model.compensation if scoring.compensation else None
        rows = model.seeds.rows(torch.tensor([0]), graph)
        self.seed, self.spectra = model.seeds.mixtures(rows), model.seeds.spectra[rows]

    def __call__(self, speech: Speech) -> tuple[Speech, list[Hypothesis]]:
        """The speech to score. Then the noise that it seems to hold and, if that is in doubt, no noise."""
        # A quick take has its frames repeated, to pass through every state.
        speech = speech.stretched(int(self.graph.fewest_frames))
        noises: list[Tensor | None] = [None]
        if self.compensation:
            energies = speech.log_energies
            peaks = energies.reduce("amax", energies.values.detach())
            loudest = peaks.amax(1, keepdim=True)
            missing = _cut_off(peaks < loudest - _MISSING_DEPTH)
            if missing.any():
                # A constant, deafening noise in a filter makes every model and every frame the same there.
                noises = [(loudest + _DEAFENING).where(missing, loudest - _INAUDIBLE)]
                drowned = noises[0][energies.owners].where(missing[energies.owners], energies.values)
                speech = self.model.front_end.from_energies(Ragged(drowned, energies.lengths))
            noises = [quiet_levels(speech.log_energies), *noises][: 1 if self.scoring.quiet_handicap is None else 2]
        return speech, [Hypothesis(noise, self._best_fit(speech.features, noise)) for noise in noises]

    def _best_fit(self, features: Ragged, noise: Tensor | None) -> Float[Tensor, "frames streams"]:
        seed = self.seed
        if self.compensation is None or noise is None:
            return stream_log_likelihoods(features.values, seed)[0].amax(-1).T
        means, variances = self.compensation(self.spectra, seed.variances, noise)
        fits = stream_log_likelihoods(features.pad(), seed._replace(means=means[:, 0], variances=variances[:, 0]))
        return fits.amax(-1)[features.owners, :, features.times]

    def reliability(self, speech: Speech, heard: Hypothesis) -> Ragged:
        """Cues to each frame's worth in each stream, scaled to about ±1."""
        energies, settings = speech.log_energies, self.model.description.features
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
