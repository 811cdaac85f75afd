"""The protocol on which settings are chosen: held-out enrolment takes and speakers, in synthetic noise.

python benchmarks/development.py words [options]   one recipe, with any of train.py's options; or fsdd, or an4
python benchmarks/development.py words --ablation  the default recipe with each ingredient changed in turn
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean

import numpy as np
from altered_audio import Resampled, Untrimmed
from data_folder import data_folder
from figures import cells, has_strangers
from protocols import condition
from timing import print_table

from sbhmm.audio import Clip
from sbhmm.cli.recipes import load_recipe
from sbhmm.data import Source, Utterance, read_manifest
from sbhmm.evaluation import Identification, Trials, run_trials
from sbhmm.evaluation.summary import trial_list
from sbhmm.metrics import DetectionCurve
from sbhmm.models import Scoring, SpeakerModel
from sbhmm.training import Recipe, train

FOLDS = 4
NOISES = ("burst", "fwn1", "fwn4", "pink", "white")
ALTERATIONS: dict[str, Callable[[Source], Source]] = {"8 kHz": Resampled, "untrimmed": Untrimmed}
COLUMNS = ("clean", *NOISES, "eq", *ALTERATIONS)
# Ingredients are compared on plain scores, which need no calibration each.
PLAIN = ("calibrate=false", "phones=false")
ABLATION = {
    "The default recipe": "",
    "No noise compensation": "scoring.compensation=false",
    "No quiet hypothesis": "scoring.quiet_handicap=null",
    "No floor": "scoring.floor=null",
    "No seed in the cohort": "scoring.seed_share=0",
    "Full band only": "bands=full",
    "Four bands only": "bands=sb_4",
    "No MAP adaptation": "training.relevance=0",
    "8 states a word": "training.states=8",
    "No deltas": "features.deltas=0",
    "No band energies": "features.energy=false",
    "20 filters, order 16": "features.filters=20 features.order=16",
    "8 kHz": "features.rate=8000",
    "No speech detection": "features.speech_margin_ms=null",
    **{f"Weights: {kind}": f"weights={kind}" for kind in ("band", "state", "speaker", "network")},
    "With calibration and the phrase check": "calibrate=true",
}


@dataclass(frozen=True)
class Decoded:
    clip: Clip

    def read(self) -> Clip:
        return self.clip


Fold = tuple[list[Utterance], list[Utterance]]


def folds(corpus: str) -> Iterator[Fold]:
    """Rows to train on and to test, all from the `enroll` split.

    On `words`, each fold has 5 strangers and 15 speakers who enrol 7 takes a word: their first, or their last.
    `fsdd` enrols 5 takes and has no strangers. `an4` holds out a quarter of each speaker's utterances.
    """
    by_phrase = defaultdict(list)
    for row in read_manifest(data_folder() / corpus / "manifest.csv", ["enroll"]):
        by_phrase[row.speaker, "" if corpus == "an4" else row.text].append(
            replace(row, source=Decoded(row.source.read()))
        )
    speakers, enrolled = sorted({speaker for speaker, _ in by_phrase}), 7 if corpus == "words" else 5
    for fold in range(2 if corpus == "fsdd" else FOLDS):
        training, tests = [], []
        for number, ((speaker, _), takes) in enumerate(by_phrase.items()):
            takes = takes[:: -1 if fold % 2 and corpus != "an4" else 1]
            if corpus == "words" and speaker in speakers[fold::FOLDS]:
                tests += takes[::2]
                continue
            held_out = takes[(fold + number) % FOLDS :: FOLDS] if corpus == "an4" else takes[enrolled:]
            training += [take for take in takes if take not in held_out]
            tests += held_out
        yield training, [replace(take, split="test") for take in tests]


def trials_by_column(
    model: SpeakerModel, tests: list[Utterance], scoring: Scoring, columns: Sequence[str]
) -> dict[str, Trials]:
    noises = [name for name in columns if name not in ALTERATIONS]
    results = dict(zip(noises, run_trials(model, tests, list(map(condition, noises)), scoring), strict=True))
    for name in set(columns) - set(noises):
        altered = [replace(take, source=ALTERATIONS[name](take.source)) for take in tests]
        (results[name],) = run_trials(model, altered, scoring=scoring)
    return results


def error_percent(by_fold: Sequence[Trials], task: str) -> float:
    """Over all folds: the EER, with strangers where there are some, or the share misidentified."""
    if task == "identify":
        return 100 * float(np.mean(np.concatenate([Identification.of(each).results.ranks > 1 for each in by_fold])))
    listed = [trial_list(each, has_strangers(each))[:2] for each in by_fold]
    return 100 * DetectionCurve.from_scores(*map(np.concatenate, zip(*listed, strict=True))).eer


def rows(corpus: str, variants: dict[str, list[str]], columns: Sequence[str]) -> Iterator[list[str]]:
    splits, task = list(folds(corpus)), "identify" if corpus == "an4" else "verify"
    default = load_recipe(f"task={task}", *PLAIN)

    @lru_cache(maxsize=1)
    def default_models() -> list[SpeakerModel]:
        return [train(training, default) for training, _ in splits]

    def models(recipe: Recipe) -> list[SpeakerModel]:
        if (
            replace(recipe, scoring=default.scoring) == default
            and recipe.scoring.weighting == default.scoring.weighting
        ):
            return default_models()
        return [train(training, recipe) for training, _ in splits]

    for name, options in variants.items():
        recipe = load_recipe(f"task={task}", *PLAIN, *options)
        pairs = zip(models(recipe), splits, strict=True)
        results = [trials_by_column(model, tests, recipe.scoring, columns) for model, (_, tests) in pairs]
        errors = {column: error_percent([each[column] for each in results], task) for column in columns}
        yield [name, *cells([*errors.values(), fmean(errors.values())])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", choices=("words", "fsdd", "an4"))
    parser.add_argument("options", nargs="*", help="quote several to make one variant; each argument is a row")
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS)
    arguments = parser.parse_args()
    chosen = (
        ABLATION if arguments.ablation else {each or "The default recipe": each for each in arguments.options or [""]}
    )
    variants = {name: options.split() for name, options in chosen.items()}
    print_table(["Errors in percent", *arguments.columns, "mean"], rows(arguments.corpus, variants, arguments.columns))
