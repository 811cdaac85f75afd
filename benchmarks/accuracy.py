"""Error rates on the public corpora under SBHMM_DATA, as Markdown tables.

python benchmarks/accuracy.py paper               the verification paper's systems on `words`
python benchmarks/accuracy.py default [options]   the default recipe, with any of train.py's options, and its targets
python benchmarks/accuracy.py resemblyzer         a neural speaker encoder on the same trials
python benchmarks/accuracy.py                     all three
"""

import argparse
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec

from figures import Results, cells, eer_percent, headline, headline_name, headlines, print_figures
from protocols import AN4, FSDD, TELEPHONE, THREE_TAKES, UNTRIMMED, UNTRIMMED_ALLOWANCE, WORDS, Protocol
from timing import print_table

from sbhmm.cli.recipes import load_recipe
from sbhmm.data import Utterance
from sbhmm.errors import InputError
from sbhmm.evaluation import ErrorRates, Verification, run_trials
from sbhmm.models import SpeakerModel
from sbhmm.training import train

PAPER_BANDS = ("full", "sb_4", "ssfcs_4", "msbsa_2_4", "msbsa_disjoint")
INSTALL_PEER = 'pip install -e ".[benchmark]" && pip install --no-deps resemblyzer==0.1.4'


@lru_cache(maxsize=1)
def trained(takes: tuple[Utterance, ...], options: tuple[str, ...]) -> SpeakerModel:
    """Protocols that differ only in their tests share a model."""
    return train(takes, load_recipe(*options))


def run(protocol: Protocol, *options: str) -> Results:
    utterances, conditions = protocol.utterances(), protocol.conditions()
    model = trained(tuple(each for each in utterances if each.split != "test"), (*options, f"task={protocol.task}"))
    return dict(zip(conditions, run_trials(model, utterances, list(conditions.values())), strict=True))


def with_interval(rates: ErrorRates) -> str:
    low, high = rates.interval
    return f"{100 * rates.curve.eer:.2f} ({100 * low:.1f} to {100 * high:.1f})"


def report_paper() -> None:
    print("## `recipe=paper`\n")
    systems = {f"`{bands}`": run(WORDS, "recipe=paper", f"bands={bands}") for bands in PAPER_BANDS}
    print(f"{WORDS.title}: clean EER in percent, with 95% intervals from resampling the speakers\n")
    clean = {name: Verification.of(results["clean"]).by_impostor() for name, results in systems.items()}
    rows = ([name, *map(with_interval, rates.values())] for name, rates in clean.items())
    print_table(["System", "enrolled impostors", "strangers"], rows)
    for measure, strangers in (("EER with enrolled impostors", False), ("stranger EER", True)):
        eers = {
            name: WORDS.in_columns({noise: eer_percent(trials, strangers) for noise, trials in results.items()})
            for name, results in systems.items()
        }
        print_figures(WORDS, measure, ([name, *cells(figures)] for name, figures in eers.items()))


def report_beside_targets(protocol: Protocol, options: Sequence[str]) -> Results:
    results = run(protocol, *options)
    targets = map(protocol.targets.get, protocol.columns)
    rows = [["sbhmm", *cells(headlines(protocol, results))], ["Target", *cells(targets)]]
    print_figures(protocol, headline_name(protocol, results), rows)
    return results


def report_default(options: Sequence[str]) -> None:
    print("## The default recipe" + (f", with `{' '.join(options)}`" if options else "") + "\n")
    trimmed = headline(WORDS, report_beside_targets(WORDS, options)["clean"])
    variants = [(protocol, protocol.targets["clean"]) for protocol in (TELEPHONE, THREE_TAKES)]
    variants.append((UNTRIMMED, UNTRIMMED_ALLOWANCE * trimmed))
    rows = ([each.title, *cells([headline(each, run(each, *options)["clean"]), target])] for each, target in variants)
    print(f"Clean stranger EER in percent. The last target is {UNTRIMMED_ALLOWANCE} times the EER of trimmed takes.\n")
    print_table(["Test", "sbhmm", "Target"], rows)
    report_beside_targets(FSDD, options)
    identifier = load_recipe(*options, "task=identify")
    if identifier.recipe == "paper" and not identifier.lexicon:
        print(f"{AN4.title} is left out: `recipe=paper` can't identify speakers without a lexicon.\n")
    else:
        report_beside_targets(AN4, options)


def report_resemblyzer() -> None:
    # Imported here so that sbhmm's own tables need no peer installed.
    from resemblyzer_peer import run_set_ups

    print("## Resemblyzer\n")
    for protocol in (WORDS, FSDD, AN4):
        set_ups = run_set_ups(protocol)
        figures = {name: headlines(protocol, results) for name, results in set_ups.items()}
        best = max if protocol.task == "identify" else min
        at_best = {
            name: best(headline(protocol, each[name]) for each in set_ups.values()) for name in protocol.conditions()
        }
        figures["**Best in each condition**"] = protocol.in_columns(at_best)
        measure = headline_name(protocol, next(iter(set_ups.values())))
        print_figures(protocol, measure, ([name, *cells(row)] for name, row in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("system", nargs="?", choices=("paper", "default", "resemblyzer"))
    parser.add_argument("options", nargs="*", help="for the default recipe, such as bands=full")
    arguments = parser.parse_args()
    if arguments.options and arguments.system != "default":
        parser.error("only the default recipe takes options")
    if arguments.system in (None, "resemblyzer") and not find_spec("resemblyzer"):
        parser.error(f"Resemblyzer is not installed: {INSTALL_PEER}")
    try:
        if arguments.system in (None, "paper"):
            report_paper()
        if arguments.system in (None, "default"):
            report_default(arguments.options)
        if arguments.system in (None, "resemblyzer"):
            report_resemblyzer()
    except InputError as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
