"""Decisions on `words` at the default threshold, as an engineer would meet them.

python benchmarks/decisions.py [strangers] [impostures] [voices] [novel] [naming]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import starmap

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
SPEAKERS = tuple(sorted({row.speaker for row in ROWS if row.split == "enroll"}))
PHRASES = tuple(sorted({row.text for row in ROWS}))
NEWCOMER_TAKES = 3
CONDITIONS = ("clean", *SIX_NOISES, "eq")
FIGURES = ("Strangers accepted", "True claims rejected", "Stranger EER")


@cache
def trained(speakers: Collection[str], split: str, phrases: Collection[str] = PHRASES) -> SpeakerModel:
    takes = [row for row in ROWS if row.split == "enroll" and row.speaker in speakers and row.text in phrases]
    return train([replace(take, split=split) for take in takes], load_recipe())


def turns(count: int = 4) -> Iterator[tuple[str, ...]]:
    """The speakers, from evenly spaced starts. A few alike voices make most errors, so one split says little."""
    return (SPEAKERS[start:] + SPEAKERS[:start] for start in range(0, len(SPEAKERS), len(SPEAKERS) // count))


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


def in_conditions(models: Iterable[SpeakerModel], names: Sequence[str]) -> list[tuple[Trials, ...]]:
    """For each condition, each model's trials."""
    runs = (run_trials(model, takes_to_test(model), list(map(condition, names))) for model in models)
    return list(zip(*runs, strict=True))


def from_background(voices: int) -> Iterator[SpeakerModel]:
    return (with_newcomers(trained(order[:voices], "background"), order[15:]).model for order in turns())


def strangers() -> None:
    def changed(order: tuple[str, ...]) -> SpeakerModel:
        recogniser = with_newcomers(trained(order[:15], "enroll"), order[15:])
        for name in order[:5]:
            recogniser.remove(name)
        return recogniser.model

    set_ups = {
        "20 enrolled in training": [trained(SPEAKERS, "enroll")],
        "5 newcomers to 15 background voices": from_background(15),
        "15 enrolled in training, 5 newcomers, 5 removed": map(changed, turns()),
    }

    def rows() -> Iterator[list[str]]:
        for title, models in set_ups.items():
            accepted, rejected, _ = zip(*starmap(figures, in_conditions(models, CONDITIONS)), strict=True)
            yield [title, FIGURES[0], *cells(accepted)]
            yield ["", FIGURES[1], *cells(rejected)]

    print_table(["Model", "In percent", *CONDITIONS], rows())


def impostures() -> None:
    recogniser, rng = Recogniser(trained(SPEAKERS, "enroll")), np.random.default_rng(0)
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
        for count in (10, 15):
            (runs,) = in_conditions(from_background(count), ["clean"])
            accepted = [figures(run)[0] for run in runs]
            yield [count, *cells(figures(*runs)), " to ".join(cells([min(accepted), max(accepted)]))]

    print_table(["Background voices", *FIGURES, "Strangers accepted, by split"], rows())


def novel() -> None:
    """Each half of the words is held wholly out of training in turn."""

    def clean_trials(known: Collection[str], spoken: Collection[str]) -> Iterator[Trials]:
        for order in turns(2):
            model = with_newcomers(trained(order[:10], "background", known), order[10:], spoken).model
            yield from run_trials(model, takes_to_test(model, spoken))

    halves = PHRASES[::2], PHRASES[1::2]
    results = {
        "Said by the background voices": figures(*clean_trials(PHRASES, PHRASES)),
        "Said by nobody in training": figures(*clean_trials(*halves), *clean_trials(*halves[::-1])),
    }
    print_table(["Passphrase", *FIGURES], ([title, *cells(row)] for title, row in results.items()))


def naming() -> None:
    """`identify` among 20, at its default rate."""
    recogniser, counts = Recogniser(trained(SPEAKERS, "enroll")), Counter[tuple[bool, str]]()
    for phrase in PHRASES:
        tests = takes_to_test(recogniser.model, [phrase])
        for row, ranking in zip(tests, recogniser.identify([row.source.read() for row in tests], phrase), strict=True):
            counts[row.speaker in SPEAKERS, {None: "nobody", row.speaker: "right"}.get(ranking.speaker, "wrong")] += 1

    def shares(enrolled: bool) -> list[str]:
        own = [counts[enrolled, answer] for answer in ("right", "wrong", "nobody")]
        return cells(100 * count / sum(own) for count in own)

    rows = [["Enrolled", *shares(True)], ["Stranger", *shares(False)]]
    print_table(["Speaker, in percent", "The right name", "A wrong name", "None of them"], rows)


def main(names: Sequence[str]) -> None:
    for name in names:
        print(f"## {name}\n")
        TABLES[name]()


TABLES = {table.__name__: table for table in (strangers, impostures, voices, novel, naming)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    chosen = parser.parse_args().tables or list(TABLES)
    if unknown := set(chosen) - set(TABLES):
        parser.error(f"no table is called {min(unknown)}")
    main(chosen)
