"""Trials to calibrate by: each of the cohort in turn is held out, to come back as a newcomer and as a stranger."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool
from torch import Tensor

from sbhmm.audio import Clip
from sbhmm.estimation import Examples
from sbhmm.features import Speech, extract
from sbhmm.models import SpeakerModel, Voice
from sbhmm.models.roster import without_words
from sbhmm.scoring.borrowing import FEWEST_RIVALS, can_lend
from sbhmm.scoring.cues import Witness, at_cells
from sbhmm.scoring.enrolment import Applicant, enrol
from sbhmm.scoring.judge import BACKWARDS, HALF, NOISE, OTHER_WORD, STRANGER, UNKNOWN_WORD
from sbhmm.threads import side_by_side
from sbhmm.training.banks import train_banks
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe
from sbhmm.training.rehearsals import random_noise

# Trials of a true claim, and strangers' trials that have no cues of the phrase.
TARGET, UNCHECKED = "target", "unchecked"

# Over all folds: about how many true utterances are heard, and the most phrases and novel enrolments.
_UTTERANCES, _PHRASES, _NOVEL_ENROLMENTS = 2400, 36, 120
_MOST_COPIES, _CLEAN_SHARE = 4, 0.25
_FEW_TAKES = (1, 2, 3, 3, 3)
_DROWNED_DB = -40


class Trials(NamedTuple):
    """The cues of trials of one kind."""

    kind: str
    cues: dict[str, Tensor]


_Job = Callable[[], list[Trials]]


@dataclass(frozen=True)
class _Heard:
    """Utterances, with the kind of each, who spoke it, and the unit to leave unknown or -1."""

    speech: Speech
    kinds: np.ndarray
    names: np.ndarray
    unknown: Tensor


class Auditions:
    def __init__(
        self, model: SpeakerModel, data: TrainingSet, examples: Examples, recipe: Recipe, monitor: Monitor
    ) -> None:
        self.model, self.data, self.examples, self.recipe, self.monitor = model, data, examples, recipe, monitor
        self.rng, self.verifying = np.random.default_rng(recipe.seed), recipe.task == "verify"
        self.texts = [take.text if self.verifying else "" for take in data.takes]
        self.speakers = data.spoken_by()
        self.tested = (data.phrase_folds(3) if self.verifying else data.folds(3, by_text=False)) == 1
        self.turns = cycle(rank == monitor.team.rank for rank in range(monitor.team.size))

    def __iter__(self) -> Iterator[tuple[bool, Trials]]:
        """This process's share. With each, whether its cohort was on loan."""
        cohort, count = self.rng.permutation(self.model.cohort.numpy()), self.recipe.training.folds
        for fold in range(min(count, len(cohort))):
            jobs = self._fold(torch.from_numpy(cohort[fold::count]), self.monitor.within(f"audition {fold + 1}"))
            for novel, found in side_by_side(lambda job: (job[0], job[1]()), jobs, self.model.device):
                yield from ((novel, each) for each in found)

    def _fold(self, strangers: Tensor, monitor: Monitor) -> Iterable[tuple[bool, _Job]]:
        description, folds = self.model.description, self.recipe.training.folds
        names = {description.voices[each].name for each in strangers.tolist()}
        held_out = torch.tensor([take.speaker in names for take in self.data.takes])
        voices = tuple(replace(each, competes=each.competes and each.name not in names) for each in description.voices)
        kept = self.examples.select(~held_out[self.examples.takes])
        model = train_banks(replace(description, voices=voices), kept, self.recipe, monitor)
        model.weights = self.model.weights

        tests, spare = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for take in self.rng.permutation(torch.isin(self.speakers, self.model.cohort).nonzero()[:, 0].numpy()).tolist():
            tested = self.tested[take] and held_out[take]
            (tests[self.texts[take]] if tested else spare[self.data.takes[take].speaker]).append(take)
        rivals = {phrase: model.bank.speakers_with(model.graph(phrase), model.cohort) for phrase in tests}
        phrases = [phrase for phrase in tests if len(rivals[phrase]) >= FEWEST_RIVALS][: _PHRASES // folds]
        if not phrases:
            return ()
        few = {phrase: list(self._with_few_takes(spare, phrase)) for phrase in phrases}
        applicants = [Applicant(Voice(name, competes=False), takes) for name, takes in spare.items() if name in names]
        applicants += [each for phrase in phrases for each in few[phrase]]
        joined, first = enrol(model, self.data.speech, self.texts, applicants), len(description.speakers)
        claims = torch.cat([joined.cohort, torch.arange(first, first + len(applicants))])
        return self._jobs(model, joined, claims, names, tests, few)

    def _jobs(
        self,
        model: SpeakerModel,
        joined: SpeakerModel,
        claims: Tensor,
        names: set[str],
        tests: dict[str, list[int]],
        few: dict[str, list[Applicant]],
    ) -> Iterator[tuple[bool, _Job]]:
        """All random draws are made here, in one order, so that no result depends on who does which job."""
        folds, phrases = self.recipe.training.folds, list(few)
        for phrase in phrases:
            others = [take for text, takes in tests.items() if text != phrase for take in takes]
            heard = self._heard(model, tests[phrase], others, phrase, _UTTERANCES // folds // len(phrases))
            yield from ((False, each) for each in self._trials(Witness.shared(joined, phrase, claims), heard))
            if self.verifying and few[phrase] and can_lend(lacking := without_words(model, phrase.split())):
                # Half are strangers, whose own takes are among those heard.
                own, rest = (
                    [each for each in few[phrase] if (each.voice.name in names) == side] for side in (True, False)
                )
                half = max(_NOVEL_ENROLMENTS // folds // len(phrases) // 2, 1)
                chosen = [side[place] for side in (own, rest) for place in self.rng.permutation(len(side))[:half]]
                yield from ((True, each) for each in self._novel(lacking, phrase, chosen, heard))

    def _novel(self, model: SpeakerModel, phrase: str, applicants: list[Applicant], heard: _Heard) -> Iterator[_Job]:
        joined, first = enrol(model, self.data.speech, self.texts, applicants), len(model.description.speakers)
        numbers = {unit: number for number, unit in enumerate(joined.description.units)}
        renumbered = torch.tensor([*(numbers.get(unit, -1) for unit in self.model.description.units), -1])
        heard = replace(heard, unknown=renumbered[heard.unknown])
        for number in range(len(applicants)):
            yield from self._trials(Witness.borrowing(joined, phrase, first + number), heard)

    def _with_few_takes(self, spare: dict[str, list[int]], phrase: str) -> Iterator[Applicant]:
        """Newcomers who enrol this phrase alone."""
        for name, takes in spare.items():
            if own := [take for take in takes if self.texts[take] == phrase][: self.rng.choice(_FEW_TAKES)]:
                yield Applicant(Voice(name, competes=False), own)

    def _heard(self, model: SpeakerModel, own: Sequence[int], others: Sequence[int], phrase: str, count: int) -> _Heard:
        """A small corpus comes round again in other noises, and a large one is sampled."""
        count = min(count, _MOST_COPIES * len(own))
        plan = [(TARGET, own, count), (NOISE, own, count // 16)]
        if self.verifying:
            others = self.rng.permutation(others).tolist()
            plan += [(OTHER_WORD, others, count // 4), (UNKNOWN_WORD, others, count // 4)]
            plan += [(BACKWARDS, own, count // 8), (HALF, own, count // 8)]
        chosen = [(kind, take) for kind, takes, size in plan for take in islice(cycle(takes), max(size, 2))]
        clips = [self._spoken(kind, take) for kind, take in chosen]

        def unknown(take: int) -> int:
            words = [word for word in self.texts[take].split() if word not in phrase.split()]
            return model.description.units.index(words[0]) if words else -1

        return _Heard(
            extract(model.front_end, clips),
            np.array([kind for kind, _ in chosen]),
            np.array([self.data.takes[take].speaker for _, take in chosen]),
            torch.tensor([unknown(take) if kind == UNKNOWN_WORD else -1 for kind, take in chosen]),
        )

    def _spoken(self, kind: str, index: int) -> Clip:
        take = self.data.takes[index]
        clip = take.source.read()
        if kind == BACKWARDS:
            clip = Clip(clip.samples[::-1], clip.rate)
        if kind == HALF:
            energy = np.square(clip.samples, dtype=np.float64).cumsum()
            middle = int(np.searchsorted(energy, np.array([0.001, 0.999]) * energy[-1]).mean())
            clip = Clip(np.split(clip.samples, [middle])[self.rng.integers(2)], clip.rate)
        if kind == NOISE:
            return random_noise(clip, take.id, self.rng, (_DROWNED_DB, _DROWNED_DB), ("white", "pink", "fwn1", "burst"))
        return clip if self.rng.random() < _CLEAN_SHARE else random_noise(clip, take.id, self.rng)

    def _trials(self, witness: Witness, heard: _Heard) -> Iterator[_Job]:
        voices, scorer = witness.model.description.voices, witness.scorer
        claimed = np.array([voices[claim].name for claim in witness.claims.tolist()])
        # The wrong thing is only of use from the right speaker.
        chosen = torch.from_numpy((heard.kinds == TARGET) | np.isin(heard.names, claimed)).nonzero()[:, 0]
        speech = heard.speech.select(chosen)
        for places in scorer.batches(speech, scale=1):
            rows = chosen[places].numpy()
            same = heard.names[rows, None] == claimed
            kinds = np.where(same, heard.kinds[rows, None], np.where(heard.kinds[rows, None] == TARGET, STRANGER, ""))
            present = _some_rivals(len(rows), len(scorer.cohort), self.rng)
            # Strangers are checked only against the claims that the right speakers are.
            checked = same | ((kinds == STRANGER) & same.any(0) & (self.rng.random(same.shape) < 0.1))
            if next(self.turns):
                yield partial(_hear, witness, speech.select(places), kinds, present, checked, heard.unknown[rows])


def _hear(
    witness: Witness, speech: Speech, kinds: np.ndarray, present: Tensor, checked: np.ndarray, unknown: Tensor
) -> list[Trials]:
    """`kinds` and `checked` have a row for each utterance and a column for each claim."""
    hearing = witness.scorer.hear(speech)
    cues, strangers = witness.voice_cues(hearing, present), torch.from_numpy(kinds == STRANGER)
    trials = [Trials(UNCHECKED, {name: cue[strangers] for name, cue in cues.items()})]
    for cells, more in witness.phrase_cues(hearing, torch.from_numpy(checked), unknown):
        own, all_cues = kinds[cells[0].numpy(), cells[1]], at_cells(cues, cells) | more
        for kind in set(own.tolist()):
            trials.append(Trials(kind, {name: cue[own == kind].double() for name, cue in all_cues.items()}))
    return trials


def _some_rivals(utterances: int, members: int, rng: np.random.Generator) -> Bool[Tensor, "utterances members"]:
    """All for half of the utterances, and for the others as after removals."""
    counts = rng.integers(min(FEWEST_RIVALS, members), 2 * members, (utterances, 1))
    return torch.from_numpy(rng.random((utterances, members)).argsort(1) < counts)
