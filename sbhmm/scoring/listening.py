"""What the speaker-independent model makes of an utterance, before any speaker is scored."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sbhmm.features import Speech
from sbhmm.features.trajectories import above_noise, quiet_levels
from sbhmm.functional import Mixtures, exact_matmul, viterbi
from sbhmm.functional.own_gaussians import own_log_densities, own_log_likelihoods, weighted_sum
from sbhmm.models import Graph, NoiseCompensation, Scoring, SpeakerModel
from sbhmm.placement import constant, may_have_any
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
        self.topology = graph.topology(model.seeds.stay_logits[rows].mean(-1, keepdim=True))

    def __call__(self, speech: Speech) -> tuple[Speech, list[Hypothesis]]:
        """The speech to score. Then the noise that it seems to hold and, if that is in doubt, no noise."""
        # A quick take has its frames repeated, to pass through every state.
        speech = speech.stretched(int(self.graph.fewest_frames))
        noises: list[Tensor | None] = [None]
        if self.compensation:
            speech, drowning = self._with_missing_bands_drowned(speech)
            noises = [self._noise(speech, self.compensation), drowning][
                : 1 if self.scoring.quiet_handicap is None else 2
            ]
        return speech, [self._hypothesis(speech.features, noise) for noise in noises]

    def _with_missing_bands_drowned(self, speech: Speech) -> tuple[Speech, Tensor | None]:
        """A constant, deafening noise in a filter makes every model and every frame the same there."""
        energies = speech.log_energies
        peaks = energies.reduce("amax", energies.values.detach())
        loudest = peaks.amax(1, keepdim=True)
        missing = _cut_off(peaks < loudest - _MISSING_DEPTH)
        if not may_have_any(missing):
            return speech, None
        noise = (loudest + _DEAFENING).where(missing, loudest - _INAUDIBLE)
        drowned = energies.spread(noise).where(energies.spread(missing), energies.values)
        return self.model.front_end.from_energies(energies.holding(drowned)), noise

    @torch.no_grad()
    def _noise(self, speech: Speech, compensation: NoiseCompensation) -> Float[Tensor, "utterances filters"]:
        """Guess it from the quietest frames, align the seed in that noise, and fit it to what the path leaves."""
        frames, guess = speech.features, quiet_levels(speech.log_energies)
        seed = self._seed_in(guess)
        exponents = constant([stream.training_exponent for stream in self.model.description.features.streams], guess)
        densities = weighted_sum(exponents, own_log_densities(frames, seed))
        emissions, components = (densities + seed.log_weights[0, :, 0]).max(-1)
        transitions, initial, final = (part[0, 0] for part in self.topology)
        path = frames.unpad(viterbi(frames.pad(emissions), transitions, initial, frames.lengths, final).path)
        expected = self.spectra[0, path, components.gather(1, path.clamp(min=0)[:, None])[:, 0]]
        return compensation.refine(guess, speech.log_energies, expected)

    def _hypothesis(self, frames: Ragged, noise: Tensor | None) -> Hypothesis:
        return Hypothesis(noise, own_log_likelihoods(frames, self._seed_in(noise)).amax(-1).T)

    def _seed_in(self, noise: Tensor | None) -> Mixtures:
        if self.compensation is None or noise is None:
            return self.seed
        means, variances = self.compensation(self.spectra, self.seed.variances, noise)
        return self.seed._replace(means=means[:, 0], variances=variances[:, 0])

    def reliability(self, speech: Speech, heard: Hypothesis) -> Ragged:
        """Cues to each frame's worth in each stream, scaled to about ±1."""
        energies, settings = speech.log_energies, self.model.description.features
        noise = quiet_levels(energies) if heard.noise is None else heard.noise
        averaging, levels = constant(settings.band_averages(), noise), energies.values.clamp(max=0)
        fit = heard.best_fit / constant(settings.stream_sizes, noise)
        snr = exact_matmul(above_noise(energies, noise), averaging)
        cues = (
            snr / 2 - 1.5,
            energies.reduce("mean", snr)[energies.owners] / 2 - 1.5,
            exact_matmul(levels, averaging) / 3 + 3,
            energies.spread(exact_matmul(noise.clamp(max=0), averaging)) / 3 + 3.5,
            (levels.logsumexp(1, keepdim=True) / 3 + 1).expand_as(snr),
            3 * (fit - energies.reduce("mean", fit)[energies.owners]),
        )
        return energies.holding(torch.stack(cues, -1).clamp(-4, 4))


def _cut_off(silent: Bool[Tensor, "utterances filters"]) -> Bool[Tensor, "utterances filters"]:
    """The run of silent filters at the top, if it is longer than a slope, and the slope below it."""
    run = silent.flip(1).cumprod(1).sum(1, keepdim=True)
    return (torch.arange(silent.shape[1], 0, -1, device=run.device) <= run + _SLOPE_FILTERS) & (run > _SLOPE_FILTERS)
