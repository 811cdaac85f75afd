"""Trials to learn from, made of enrolment takes alone: held out from the models that score them, and in noise."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.audio import NOISE_KINDS, Clip, Noise
from sbhmm.estimation import Examples
from sbhmm.features import Speech, extract
from sbhmm.models import Description, SpeakerModel
from sbhmm.scoring import Scorer
from sbhmm.team import Team
from sbhmm.training.banks import train_banks
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe

_NOISES = tuple(kind for kind in NOISE_KINDS if kind != "files")
_SNR_DB = (0, 20)
# Evaluation's seeds are below this, so it never meets a noise waveform that training heard.
_NOISE_SEEDS = 2**32
# With fewer speakers, holding some out would leave no cohort.
_FEWEST_FOR_STRANGERS = 4
# A rehearsal's cost is bounded by its speakers, its utterances, and the seconds cut from each to identify.
_GROUP_SPEAKERS, _GROUP_UTTERANCES, _IDENTIFIED_SECONDS = 21, 24, 1.0
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Rehearsal:
    """Utterances of one phrase by a group of speakers, some of them strangers, and a model that has heard none."""

    model: SpeakerModel
    phrase: str
    group: Int[Tensor, " speakers"]
    speech: Speech
    spoken_by: Int[Tensor, " utterances"]
    validates: bool

    def scores(
        self, differentiable: bool, team: Team = Team()
    ) -> tuple[Float[Tensor, "utterances claims"], Bool[Tensor, "utterances claims"]]:
        """And which of them are targets. Only those that this process scored carry gradients."""
        scorer = Scorer(self.model, self.phrase, claims=self.group, cohort=self.group, differentiable=differentiable)
        usable = (self.speech.lengths >= scorer.frames_needed).nonzero()[:, 0]
        places = torch.tensor(team.share(range(len(usable))), dtype=torch.int64)
        own = scorer(self.speech.select(usable[places]))
        scores = team.total(own.new_zeros(len(usable), own.shape[1]).index_put_((places,), own.detach()))
        return scores.index_put((places,), own), self.spoken_by[usable, None] == scorer.speakers


def rehearsals(
    description: Description, data: TrainingSet, examples: Examples, recipe: Recipe, monitor: Monitor
) -> Iterator[Rehearsal]:
    """Each fold holds out some takes of every speaker, and some speakers altogether: from its seeds and its cohort."""
    count, verifying, speakers = recipe.training.folds, recipe.task == "verify", data.spoken_by()
    folds = data.phrase_folds(count) if verifying else data.folds(count, by_text=False)
    rng = np.random.default_rng(recipe.seed)
    ranks = torch.from_numpy(rng.permutation(len(data.speakers)))
    groups = ranks * -(-len(ranks) // _GROUP_SPEAKERS) // len(ranks)
    for fold in folds[folds >= 0].unique().tolist():
        strangers = (ranks % count == fold) & (len(ranks) >= _FEWEST_FOR_STRANGERS) & verifying
        held_out = (folds == fold) | (strangers[speakers] & (speakers >= 0))
        kept = examples.select(~held_out[examples.takes])
        model = train_banks(description, kept, recipe, monitor.within(f"fold {fold + 1}")).requires_grad_(False)

        alike = defaultdict(list)
        for take in rng.permutation((folds == fold).nonzero()[:, 0].numpy()).tolist():
            validates = bool(rng.random() < _VALIDATION_SHARE)
            alike[data.takes[take].text if verifying else "", int(groups[speakers[take]]), validates].append(take)
        batches = []
        for (phrase, number, validates), takes in alike.items():
            group = (groups == number).nonzero()[:, 0]
            if len(model.bank.speakers_with(model.graph(phrase), group)) > 1:
                parts = np.array_split(takes, -(-len(takes) // _GROUP_UTTERANCES))
                batches += [(phrase, group, part.tolist(), validates) for part in parts]
        # A small corpus comes round again in other noises, and a large one is sampled.
        wanted = recipe.weights.utterances // count * len(batches) // max(sum(len(each[2]) for each in batches), 1)
        for index in islice(cycle(rng.permutation(len(batches)).tolist()), max(min(wanted, 4 * len(batches)), 1)):
            phrase, group, takes, validates = batches[index]
            yield Rehearsal(model, phrase, group, _in_noise(model, data, takes, rng), speakers[takes], validates)


def random_noise(
    clip: Clip,
    name: str,
    rng: np.random.Generator,
    snr_db: tuple[float, float] = _SNR_DB,
    kinds: Sequence[str] = _NOISES,
) -> Clip:
    noise = Noise(str(rng.choice(kinds)), _NOISE_SEEDS + int(rng.integers(_NOISE_SEEDS)))
    return noise.apply(clip, name, rng.uniform(*snr_db))


def _in_noise(model: SpeakerModel, data: TrainingSet, takes: list[int], rng: np.random.Generator) -> Speech:
    clips = [random_noise(data.takes[index].source.read(), data.takes[index].id, rng) for index in takes]
    speech, settings = extract(model.front_end, clips), data.settings
    if model.description.task == "verify":
        return speech
    frames = speech.features
    middle = (
        frames.times - frames.spread(frames.counts) / 2
    ).abs() <= _IDENTIFIED_SECONDS * settings.rate / settings.hop_length / 2
    return speech.take(frames.steps_where(middle))
