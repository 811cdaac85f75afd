"""Enrolling one speaker's phrase, and removing a speaker."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import torch

from sbhmm.errors import InputError, require, require_none
from sbhmm.estimation.examples import frames_to_learn
from sbhmm.features import Speech, extract
from sbhmm.features.extraction import shortfall
from sbhmm.features.trajectories import stands_out
from sbhmm.models import SpeakerModel, Voice
from sbhmm.models.calibration import MOST_FALSE_ACCEPT
from sbhmm.models.roster import without_speaker
from sbhmm.recognition.requests import Recording
from sbhmm.recognition.results import Removal
from sbhmm.scoring.enrolment import Applicant, enrol
from sbhmm.scoring.judge import CHECKED_FALSE_ACCEPT, Judge, why_undecided

# Each take is judged by a model of the others. Beyond so many takes, several are held out at once.
_MOST_ROUNDS = 5
# Where all the takes score weakly, none is to blame. An odd one is this many nats below the middle one.
_ODD_GAP = 2.0


def with_phrase(model: SpeakerModel, name: str, phrase: str, takes: Sequence[Recording], anew: bool) -> SpeakerModel:
    """A word that the speaker has from another phrase stays as it is, unless the phrase is enrolled `anew`."""
    speakers = model.description.speakers
    place = speakers.index(name) if name in speakers else None
    voice = Voice(name, competes=False, pooled=False) if place is None else model.description.voices[place]
    words = phrase.split() or model.description.units
    known = place is not None and (not phrase or voice.heard.keys() >= set(words))
    what = f"has enrolled {'' if phrase in voice.phrases else 'every word of '}{phrase!r}" if phrase else "is enrolled"
    require(anew or not known, f"{name} {what} already: add --replace, or replace=True, to start again")
    fingerprints = [take.clip.fingerprint() for take in takes]
    voice = replace(
        voice,
        phrases=tuple(sorted({*voice.phrases, phrase})),
        heard={word: heard for word, heard in voice.heard.items() if not (anew and word in words)},
        fingerprints=tuple(sorted({*voice.fingerprints, *fingerprints})),
    )
    applicant = Applicant(voice, range(len(takes)), place)
    model = enrol(model, _speech(model, phrase, takes), [phrase] * len(takes), [applicant])
    origin = model.description.origin
    named = dict.fromkeys(fingerprints, f"that {name} enrolled with") | origin.takes
    model.description = replace(model.description, origin=replace(origin, takes=named))
    return model


def screened(
    model: SpeakerModel, name: str, phrase: str, takes: Sequence[Recording]
) -> tuple[list[Recording], list[str]]:
    """The takes to enrol with, and a note on each that disagrees. A minority that disagrees is left out."""
    speech, rounds = _speech(model, phrase, takes), min(len(takes), _MOST_ROUNDS)
    if not stands_out(speech.log_energies).any():
        require_none([f"{take.name}: too little usable speech: nothing rises above the noise" for take in takes])
    everyone, first = range(len(takes)), len(model.description.speakers)
    others = [[take for take in everyone if take % rounds != turn] or everyone for turn in range(rounds)]
    applicants = [Applicant(Voice(name, competes=False), each) for each in others]
    trial = enrol(model, speech, [phrase] * len(takes), applicants)
    try:
        judge = Judge(trial, phrase, first + torch.arange(rounds))
    except InputError as error:
        return list(takes), [f"The takes were not compared, and can't be verified: {error}"]
    own = torch.arange(len(takes)), torch.arange(len(takes)) % rounds
    scores = judge.verdicts(speech).strict[own].tolist()
    failed = [take for take in everyone if scores[take] < judge.calibration.threshold(CHECKED_FALSE_ACCEPT)]
    # An odd take also spoils the models that the others are judged by, so only the worst can be blamed.
    middle = median(scores)
    apart = [take for take in failed if scores[take] < middle - _ODD_GAP]
    odd = sorted(apart, key=scores.__getitem__)[: (len(takes) - 1) // 2]
    notes = [f"{takes[take].name} disagrees with the other takes, and was left out" for take in sorted(odd)]
    if failed and len(takes) == 2:
        notes = [
            f"{takes[0].name} and {takes[1].name} disagree, and both were used: record three, to tell which is right"
        ]
    elif len(takes) > 2 and middle < judge.calibration.threshold(MOST_FALSE_ACCEPT):
        notes.append("Most of the takes disagree with each other: check that one speaker says one phrase in all")
    return [take for place, take in enumerate(takes) if place not in odd], notes


def _speech(model: SpeakerModel, phrase: str, takes: Sequence[Recording]) -> Speech:
    speech = extract(model.front_end, [take.clip for take in takes])
    problems = (
        shortfall(take.clip, frames, frames_to_learn(phrase))
        for take, frames in zip(takes, speech.lengths.tolist(), strict=True)
    )
    require_none([f"{take.name}: {problem}" for take, problem in zip(takes, problems, strict=True) if problem])
    return speech


def without(model: SpeakerModel, name: str) -> tuple[SpeakerModel, Removal]:
    """A background voice of that name goes too."""
    description = model.description
    own = {place: voice for place, voice in enumerate(description.voices) if voice.name == name}
    require(own, f"the model has nobody called {name!r}")
    for place in reversed(own):
        model = without_speaker(model, place)
    pooled = {
        "the speaker-independent seeds": True,
        "the variances that other speakers' are drawn towards": description.training.relevance,
        "the calibration": description.calibration,
        "the phone models and their lexicon": description.phones,
        "the band weights": description.weights or description.band_errors,
    }
    trained = any(voice.pooled for voice in own.values())
    phrases = tuple(sorted({phrase for voice in own.values() for phrase in voice.phrases if phrase}))
    problem = None if why_undecided(description) else why_undecided(model.description)
    notes = (f"Not everybody can be verified now, as {problem}",) if problem else ()
    return model, Removal(name, phrases, tuple(part for part, present in pooled.items() if present and trained), notes)
