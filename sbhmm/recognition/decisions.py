"""From calibrated scores to decisions."""

from collections import defaultdict
from collections.abc import Sequence

import torch

from sbhmm.errors import require
from sbhmm.features import extract
from sbhmm.features.extraction import shortfall
from sbhmm.models import SpeakerModel
from sbhmm.models.calibration import LEAST_FALSE_ACCEPT, require_rate
from sbhmm.recognition.requests import Recording
from sbhmm.recognition.results import Candidate, Decision, Ranking
from sbhmm.scoring import LOWEST_SCORE
from sbhmm.scoring.judge import CHECKED_FALSE_ACCEPT, REASONS, Judge


@torch.inference_mode()
def decide(model: SpeakerModel, judge: Judge, takes: Sequence[Recording], false_accept: float) -> list[Decision]:
    """`judge` has one claim."""
    threshold, decisions = judge.calibration.threshold(false_accept), []
    if not takes:
        return []
    speech = extract(model.front_end, [take.clip for take in takes])
    verdicts = (each[:, 0].tolist() for each in judge.verdicts(speech))
    for take, frames, llr, strict, reason in zip(takes, speech.lengths.tolist(), *verdicts, strict=True):
        if problem := shortfall(take.clip, frames, judge.frames_needed):
            detail = f"{take.name}: {problem}"
            decisions.append(Decision(False, LOWEST_SCORE, threshold, "too little usable speech", detail))
        else:
            accepted = strict >= threshold
            decisions.append(Decision(accepted, llr, threshold, None if accepted else REASONS[reason]))
    return decisions


@torch.inference_mode()
def rank(model: SpeakerModel, phrase: str | None, takes: Sequence[Recording], false_accept: float) -> list[Ranking]:
    """With no `phrase`, each speaker is tried with each of their own. Any of them might let a stranger in."""
    require_rate(false_accept)
    speakers, claims = model.description.speakers, defaultdict(list)
    require(speakers, "nobody is enrolled")
    for place, voice in enumerate(model.description.voices[: len(speakers)]):
        for each in voice.phrases if phrase is None else [phrase]:
            claims[each].append(place)
    judges = {text: Judge(model, text, torch.tensor(places)) for text, places in claims.items()}
    if not takes:
        return []
    rate = max(
        false_accept / len({place for each in judges.values() for place in each.speakers.tolist()}), LEAST_FALSE_ACCEPT
    )
    speech = extract(model.front_end, [take.clip for take in takes])
    verdicts = [judge.verdicts(speech, check_all=rate > CHECKED_FALSE_ACCEPT) for judge in judges.values()]
    trials = [(speakers[place], text) for text, judge in judges.items() for place in judge.speakers.tolist()]
    scores = torch.cat([each.scores for each in verdicts], 1).clamp(min=LOWEST_SCORE)
    passes = torch.cat(
        [
            each.strict >= judge.calibration.threshold(rate)
            for each, judge in zip(verdicts, judges.values(), strict=True)
        ],
        1,
    )

    rankings, frames_needed = [], min(judge.frames_needed for judge in judges.values())
    for take, frames, own, passed in zip(takes, speech.lengths.tolist(), scores, passes, strict=True):
        if problem := shortfall(take.clip, frames, frames_needed):
            rankings.append(Ranking(None, (), f"{take.name}: {problem}"))
            continue
        best: dict[str, Candidate] = {}
        for trial in own.argsort(descending=True, stable=True).tolist():
            name, text = trials[trial]
            best.setdefault(name, Candidate(name, float(own[trial]), text))
        rankings.append(Ranking(next(iter(best)) if passed[own.argmax()] else None, tuple(best.values())))
    return rankings
