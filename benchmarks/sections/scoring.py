"""Warm scoring with trained models: from features to scores in batches, and one verification from its waveform."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random

import torch
from resemblyzer_peer import load_encoder
from threadpoolctl import threadpool_limits
from timing import best_seconds, print_table

import sbhmm
from sbhmm.audio import Noise
from sbhmm.data import Utterance, read_clips, read_manifest
from sbhmm.features import Speech, extract
from sbhmm.models import SpeakerModel, load_model
from sbhmm.scoring import Scorer
from sections import Options
from sections.findings import Finding, Target, rounded
from sections.models import RECIPES, data_path, trained

MERGES = ("frame", 5, "phoneme", "word", "none")
PHRASES, CLIPS, BUDGET = 2, 5, 0.3
TARGET = Target("One warm verification, default recipe, 20 speakers", "× Resemblyzer's embedding", "at least", 2)


def tests_of(options: Options, corpus: str) -> list[Utterance]:
    return [each for each in read_manifest(data_path(options, corpus)) if each.split == "test"]


def heard(model: SpeakerModel, tests: Sequence[Utterance], noise: str = "none") -> dict[str, Speech]:
    """The features of the first few phrases' tests, with any noise at 10 dB. Identification has no phrases."""
    by_phrase, speech = defaultdict(list), {}
    for test in tests:
        by_phrase[test.text if model.description.task == "verify" else ""].append(test)
    for phrase, own in list(by_phrase.items())[:PHRASES]:
        clips = [Noise(noise).apply(clip, test.id, 10) for test, clip in zip(own, read_clips(own), strict=True)]
        speech[phrase] = extract(model.front_end, clips)
    return speech


def rates(model: SpeakerModel, speech: dict[str, Speech], **changes: object) -> list[object]:
    scoring, speakers = replace(model.description.scoring, **changes), len(model.description.speakers)
    scorers = {phrase: Scorer(model, phrase, scoring) for phrase in speech}
    seconds = best_seconds(lambda: [scorers[phrase](own) for phrase, own in speech.items()], BUDGET)
    utterances = sum(len(own.lengths) for own in speech.values())
    return [utterances, speakers, rounded(utterances / seconds), rounded(utterances * speakers / seconds)]


def batch_rows(options: Options) -> Iterator[list[object]]:
    tests = {corpus: tests_of(options, corpus) for corpus in ("words", "an4", "fsdd")}
    for name, recipe in RECIPES.items():
        words, an4, fsdd = (load_model(trained(options, corpus, recipe)) for corpus in tests)
        yield [name, "Verification, `words`", *rates(words, heard(words, tests["words"]))]
        if words.description.scoring.compensation:
            yield ["", "The same in pink noise at 10 dB", *rates(words, heard(words, tests["words"], "pink"))]
        yield ["", "Identification, part of `an4`", *rates(an4, heard(an4, tests["an4"]))]
        speech = heard(fsdd, tests["fsdd"])
        for merge in MERGES:
            yield ["", f"`fsdd`, `scoring.merge={merge}`", *rates(fsdd, speech, merge=merge)]


def at_its_best(work: Callable[[], object]) -> float:
    """On one thread or on all: a single clip may be too little work to share."""
    every, seconds = torch.get_num_threads(), []
    for threads in (1, every):
        torch.set_num_threads(threads)
        with threadpool_limits(threads):
            seconds.append(best_seconds(work, BUDGET))
    return min(seconds)


def one_verification(options: Options) -> Iterator[Finding]:
    """True claims, which meet every check. Resemblyzer is spared its `preprocess_wav`."""
    recogniser, encoder, rows = sbhmm.load(trained(options, "words", "robust")), load_encoder(), []
    claims = [each for each in tests_of(options, "words") if each.speaker in recogniser.speakers]
    for claim in Random(0).sample(claims, CLIPS):
        clip = claim.source.read()
        verify = partial(recogniser.verify, claim.speaker, clip.samples, claim.text, rate=clip.rate)
        ours, theirs = map(at_its_best, (verify, partial(encoder.embed_utterance, clip.samples)))
        figures = map(rounded, (clip.seconds, 1000 * ours, 1000 * theirs, theirs / ours))
        rows.append([f"`{claim.id}`", "accepted" if verify() else "rejected", *figures])
        yield TARGET, theirs / ours
    headings = ["Clip", "Decision", "Seconds of audio", "`verify`, ms", "Resemblyzer's `embed_utterance`, ms"]
    print_table([*headings, "sbhmm's lead, times"], rows)


def run(options: Options) -> Iterator[Finding]:
    print("## Scoring\n")
    headings = ["Recipe", "Work", "Utterances", "Speakers", "Utterances a second", "Trials a second"]
    print_table(headings, batch_rows(options))
    yield from one_verification(options)
