"""Decisions on `words` at the default threshold, as an engineer would meet them.

python benchmarks/decisions.py [strangers] [impostures] [voices] [novel]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from figures import cells
from protocols import SIX_NOISES, WORDS, condition
from timing import print_table

from sbhmm import Recogniser
from sbhmm.cli.recipes import load_recipe
from sbhmm.data import Utterance
from sbhmm.evaluation import Trials, Verification, run_trials
from sbhmm.evaluation.summary import trial_list
from sbhmm.metrics import Decisions, DetectionCurve
from sbhmm.models import SpeakerModel
from sbhmm.training import train

ROWS = WORDS.utterances()
SPEAKERS = sorted({row.speaker for row in ROWS if row.split == "enroll"})
PHRASES = tuple(sorted({row.text for row in ROWS}))
NEWCOMER_TAKES = 3
CONDITIONS = ("clean", *SIX_NOISES, "eq")
FIGURES = ("Strangers accepted", "True claims rejected", "Stranger EER")


@cache
def trained(count: int, split: str, phrases: Collection[str] = PHRASES) -> SpeakerModel:
    """From the first `count` speakers' enrolment takes."""
    takes = [row for row in ROWS if row.split == "enroll" and row.speaker in SPEAKERS[:count] and row.text in phrases]
    return train([replace(take, split=split) for take in takes], load_recipe())


def with_newcomers(model: SpeakerModel, names: Collection[str], phrases: Collection[str] = PHRASES) -> Recogniser:
    recogniser, takes = Recogniser(model), defaultdict(list)
    for row in ROWS:
        if row.split == "enroll" and row.speaker in names and row.text in phrases:
            takes[row.speaker, row.text].append(row.source.read())
    for (name, phrase), clips in takes.items():
        recogniser.enroll(name, [clip.samples for clip in clips[:NEWCOMER_TAKES]], phrase, rate=clips[0].rate)
    return recogniser


def takes_to_test(model: SpeakerModel, phrases: Collection[str] = PHRASES) -> list[Utterance]:
    """The test takes of the enrolled, and of the strangers whom no training here has heard."""
    known = model.description.speakers
    tests = (row for row in ROWS if row.split == "test" and row.text in phrases)
    return [row for row in tests if row.speaker in known or row.speaker not in SPEAKERS]


def figures(*runs: Trials) -> list[float]:
    """As `FIGURES` names them, over all the runs' trials."""
    listed = [each for trials in runs if (each := trial_list(trials, strangers=True))]
    scores, is_target, _, _, thresholds = map(np.concatenate, zip(*listed, strict=True))
    decisions, curve = (
        Decisions.from_scores(scores, is_target, thresholds),
        DetectionCurve.from_scores(scores, is_target),
    )
    return [100 * each for each in (decisions.false_accept, decisions.false_reject, curve.eer)]


def strangers() -> None:
    changed = with_newcomers(trained(15, "enroll"), SPEAKERS[15:])
    for name in SPEAKERS[:5]:
        changed.remove(name)
    models = {
        "20 enrolled in training": trained(20, "enroll"),
        "5 newcomers to 15 background voices": with_newcomers(trained(15, "background"), SPEAKERS[15:]).model,
        "15 enrolled in training, 5 newcomers, 5 removed": changed.model,
    }

    def rows() -> Iterator[list[str]]:
        for title, model in models.items():
            results = run_trials(model, takes_to_test(model), list(map(condition, CONDITIONS)))
            for name, row in zip(FIGURES[:2], zip(*map(figures, results), strict=True), strict=False):
                yield [title if name == FIGURES[0] else "", name, *cells(row)]

    print_table(["Model", "In percent", *CONDITIONS], rows())


def impostures() -> None:
    recogniser, rng = Recogniser(trained(20, "enroll")), np.random.default_rng(0)
    tests = [row for row in takes_to_test(recogniser.model) if row.speaker in SPEAKERS]
    alterations: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "The phrase as spoken": lambda samples: samples,
        "Its first half": lambda samples: samples[: len(samples) // 2],
        "Its second half": lambda samples: samples[len(samples) // 2 :],
        "Played backwards": lambda samples: samples[::-1],
        "White noise": lambda samples: rng.normal(0, 0.1, len(samples)),
        "Silence": np.zeros_like,
    }
    claims = defaultdict(list)
    for row in tests:
        claims[row.speaker, row.text].append(row.source.read())

    def rows() -> Iterator[list[str]]:
        for title, alter in alterations.items():
            reasons = Counter(
                decision.reason
                for (name, phrase), clips in claims.items()
                for decision in recogniser.verify(name, [alter(c.samples) for c in clips], phrase, rate=clips[0].rate)
            )
            outcomes = (None, "wrong voice", "wrong phrase", "too little usable speech")
            yield [title, *cells(100 * reasons[each] / len(tests) for each in outcomes)]

    print_table(
        ["The right speaker, in percent", "Accepted", "Wrong voice", "Wrong phrase", "Too little speech"], rows()
    )
    (trials,) = run_trials(recogniser.model, tests, wrong_phrases=True)
    metrics = Verification.of(trials).metrics()
    eer, accepted = (metrics[f"wrong_phrase_{name}_percent"] for name in ("eer", "false_accept"))
    print(f"The right speaker saying another word: EER {eer:.2f}%, accepted {accepted:.2f}%\n")


def voices() -> None:
    def rows() -> Iterator[list[object]]:
        for count in (6, 10, 15):
            model = with_newcomers(trained(count, "background"), SPEAKERS[15:]).model
            clean, pink = run_trials(model, takes_to_test(model), [condition("clean"), condition("pink")])
            yield [count, *cells([*figures(clean), *figures(pink)])]

    print_table(["Background voices", *FIGURES, *(f"{name}, pink" for name in FIGURES)], rows())


def novel() -> None:
    """Each half of the words is held wholly out of training in turn."""

    def clean_trials(known: Collection[str], spoken: Collection[str]) -> Trials:
        model = with_newcomers(trained(10, "background", known), SPEAKERS[10:], spoken).model
        return run_trials(model, takes_to_test(model, spoken))[0]

    halves = PHRASES[::2], PHRASES[1::2]
    results = {
        "Said by the background voices": figures(clean_trials(PHRASES, PHRASES)),
        "Said by nobody in training": figures(clean_trials(*halves), clean_trials(*halves[::-1])),
    }
    print_table(["Passphrase", *FIGURES], ([title, *cells(row)] for title, row in results.items()))


def main(names: Sequence[str]) -> None:
    for name in names:
        print(f"## {name}\n")
        TABLES[name]()


TABLES = {table.__name__: table for table in (strangers, impostures, voices, novel)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    chosen = parser.parse_args().tables or list(TABLES)
    if unknown := set(chosen) - set(TABLES):
        parser.error(f"no table is called {min(unknown)}")
    main(chosen)
