"""Calibrated scores: was it that voice, and that phrase?"""

from collections.abc import Collection
from typing import Literal, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.data import normalise_text
from sbhmm.errors import InputError, require
from sbhmm.features import Speech
from sbhmm.features.trajectories import stands_out
from sbhmm.models import Calibration, Description, SpeakerModel
from sbhmm.models.calibration import weigh, weigh_each
from sbhmm.scoring.borrowing import FEWEST_RIVALS, can_lend
from sbhmm.scoring.cues import Witness, at_cells

Reason = Literal["wrong voice", "wrong phrase", "too little usable speech"]
REASONS: tuple[Reason, ...] = ("wrong voice", "wrong phrase", "too little usable speech")

# Calibration holds out a third of the voices at a time, and the rest must be rivals enough.
FEWEST_VOICES = 6
# A smaller cohort often has nobody like a newcomer, and then any stranger who is like them gets in.
FEWEST_FOR_NEWCOMERS = 10
# The phrase is checked where the voice would get in at this rate of false accepts. Others are rejected anyway.
CHECKED_FALSE_ACCEPT = 0.05


STRANGER, NOISE = "stranger", "noise"
# An unknown word is one that the model has no states for.
OTHER_WORD, UNKNOWN_WORD, BACKWARDS, HALF = "other word", "unknown word", "backwards", "half"
# Speech that stands out, and yet fits as badly as noise does, is somebody else's.
_BLAME: dict[str, Reason] = {STRANGER: "wrong voice", NOISE: "wrong voice"}


def log_priors(words: int) -> dict[str, float]:
    """How much each way for a claim to be false counts in the score, for a model that knows so many words."""
    # The fewer it knows, the less likely a wrong word is to be like any of them.
    return {STRANGER: 0, OTHER_WORD: -1.5, UNKNOWN_WORD: -min(words, 10) / 2, BACKWARDS: -4, HALF: -3, NOISE: -6}


class Verdicts(NamedTuple):
    """`scores` are log-likelihood ratios, and -inf with too few frames.

    `strict` are the same but for trials checked only on request. If all were, `reasons` index `REASONS`.
    """

    scores: Float[Tensor, "utterances claims"]
    strict: Float[Tensor, "utterances claims"]
    reasons: Int[Tensor, "utterances claims"]


class Judge:
    """`speakers` indexes the enrolled, or those of `claims`, who have every word of the phrase.

    A claim's score depends on no other claim, and on no other utterance.
    """

    calibration: Calibration

    def __init__(self, model: SpeakerModel, phrase: str = "", claims: Int[Tensor, " candidates"] | None = None) -> None:
        description, phrase = model.description, normalise_text(phrase)
        claims = torch.arange(len(description.speakers)) if claims is None else claims
        if problem := why_undecided(description, [description.voices[claim].name for claim in claims.tolist()]):
            raise InputError(problem)
        graph = model.graph(phrase)
        self.speakers = model.bank.speakers_with(graph, claims)
        require(len(self.speakers), f"nobody has enrolled every word of {phrase!r}")
        if model.has_seeds(graph) and len(model.bank.speakers_with(graph, model.cohort)) > FEWEST_RIVALS:
            calibration, self._witnesses = description.calibration, [Witness.shared(model, phrase, self.speakers)]
        else:
            calibration = description.novel_calibration
            require(calibration and can_lend(model), _too_few_voices(description, phrase))
            self._witnesses = [Witness.borrowing(model, phrase, claim) for claim in self.speakers.tolist()]
            rivals = min(len(witness.scorer.cohort) for witness in self._witnesses)
            require(rivals > FEWEST_RIVALS, _too_few_voices(description, phrase))
        assert calibration
        self.calibration, self.frames_needed = calibration, self._witnesses[0].scorer.frames_needed

    def __call__(self, speech: Speech) -> Float[Tensor, "utterances claims"]:
        return self.verdicts(speech, check_all=False).scores

    def verdicts(self, speech: Speech, check_all: bool = True) -> Verdicts:
        parts = [self._verdicts(witness, speech, check_all) for witness in self._witnesses]
        return Verdicts(*(torch.cat(each, 1) for each in zip(*parts, strict=True)))

    def _verdicts(self, witness: Witness, speech: Speech, check_all: bool) -> Verdicts:
        shape, calibration = (len(speech.lengths), len(witness.claims)), self.calibration
        scores = torch.full(shape, -torch.inf, dtype=torch.float64)
        verdicts = Verdicts(scores, scores.clone(), torch.full(shape, REASONS.index("too little usable speech")))
        kinds = list(calibration.doubts)
        reasons = torch.tensor([REASONS.index(_BLAME.get(kind, "wrong phrase")) for kind in kinds])
        for places in witness.scorer.batches(speech):
            hearing = witness.scorer.hear(speech.select(places))
            cues = witness.voice_cues(hearing)
            voice = weigh(calibration.voice, cues)
            close = voice >= calibration.threshold(CHECKED_FALSE_ACCEPT)
            strict, blamed = voice.clone(), torch.full(voice.shape, REASONS.index("wrong voice"))
            for cells, more in witness.phrase_cues(hearing, close | check_all):
                odds = weigh_each(calibration.doubts.values(), at_cells(cues, cells) | more)
                blamed[cells] = reasons[odds.argmax(1)]
                # The likelihood of a false claim is the sum over the ways to be false.
                odds += torch.tensor([calibration.log_priors[kind] for kind in kinds])
                odds[:, kinds.index(STRANGER)] = -voice[cells]
                strict[cells] = -odds.logsumexp(1)
            if check_all:
                blamed[~stands_out(hearing.speech.log_energies).cpu()] = REASONS.index("too little usable speech")
            for whole, part in zip(verdicts, (strict.where(close, voice), strict, blamed), strict=True):
                whole[places] = part
        return verdicts


def can_calibrate(description: Description) -> bool:
    """The margin that calibration starts from is that of UCN."""
    scoring = description.scoring
    return description.task == "identify" or (scoring.normalisation == "ucn" and scoring.competitors == "utterance")


def why_undecided(description: Description, claimed: Collection[str] = ()) -> str | None:
    """Why the model can't decide, if it can't: on those `claimed`, or on all the enrolled, or else on newcomers."""
    if description.calibration:
        rivals = {voice.name for voice in description.voices if voice.competes}
        claimed = claimed or description.speakers
        needed = FEWEST_RIVALS + 1 if claimed and rivals.issuperset(claimed) else FEWEST_FOR_NEWCOMERS
        return None if len(rivals) >= needed else _too_few_voices(description)
    if not description.origin.calibrate:
        return "the model is not calibrated, so it can't decide: train with the default recipe, or with calibrate=true"
    if not can_calibrate(description):
        return "the model is not calibrated, so it can't decide: keep the default scoring.normalisation and competitors"
    return _too_few_voices(description)


def _too_few_voices(description: Description, phrase: str = "") -> str:
    verifying, judged = description.task == "verify", f"judge {phrase!r}" if phrase else "judge"
    rivals = [voice for voice in description.voices if voice.competes]
    one_phrase = verifying and len({each for voice in rivals for each in voice.phrases}) == 1
    lacking = "phrases" if one_phrase and len(rivals) >= FEWEST_VOICES else "voices"
    wanted = "three takes each of the same five or more words" if verifying else "three takes each"
    return (
        f"the model has too few {lacking} to {judged} by: train it again with background rows "
        f"from at least {FEWEST_FOR_NEWCOMERS} people, and better 20, with {wanted}"
    )
