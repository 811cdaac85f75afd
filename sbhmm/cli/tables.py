"""An evaluation's results in the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from sbhmm.evaluation import Identification, Summary
from sbhmm.evaluation.summary import TOP_K
from sbhmm.metrics import COSTS


def show(summaries: Sequence[Summary], title: str) -> None:
    for line in summaries[0].trials.duplicates.values():
        print(f"Left out: {line}")
    for line in summaries[0].trials.unenrolled_claims():
        print(f"Left out: {line}")
    for line in summaries[0].trials.unscorable.values():
        print(f"Given the lowest score: {line}")
    rows, decisions = (
        [{"Noise": str(summary.trials.condition)} | row for summary in summaries for row in make(summary)]
        for make in (_rows, _decision_rows)
    )
    if not rows:
        print("No figures: they need test takes by enrolled speakers, and for verification impostors too.")
        return
    _print_table(rows, title)
    if decisions:
        _print_table(decisions, "Decisions: errors at the model's own threshold, and costs at Bayes's")


def _print_table(rows: Sequence[dict[str, str]], title: str) -> None:
    columns = (Column(name, justify="left" if name in ("Noise", "Impostors") else "right") for name in rows[0])
    table = Table(*columns, title=title, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row.values())
    Console(markup=False).print(table)


def _rows(summary: Summary) -> Iterator[dict[str, str]]:
    if isinstance(summary, Identification):
        if results := summary.results:
            row = {"Accuracy %": f"{100 * results.accuracy():.2f}", "95% interval": _interval(*results.interval())}
            row |= {f"Top {top}": f"{100 * results.accuracy(top):.1f}" for top in TOP_K[1:]}
            yield row | {"Tests": str(len(results.ranks))}
        return
    for impostors, rates in summary.by_kind().items():
        curve = rates.curve
        row = {"Impostors": impostors.removesuffix(" impostors"), "EER %": f"{100 * curve.eer:.2f}"}
        row["95% interval"] = _interval(*rates.interval)
        row |= {f"minDCF\n{name}": f"{curve.min_dcf(cost):.3f}" for name, cost in COSTS.items()}
        yield row | {"Trials": str(curve.targets + curve.nontargets)}


def _decision_rows(summary: Summary) -> Iterator[dict[str, str]]:
    for impostors, rates in ({} if isinstance(summary, Identification) else summary.by_kind()).items():
        if made := rates.decisions:
            row = {
                "Impostors": impostors.removesuffix(" impostors"),
                "False\naccept %": f"{100 * made.false_accept:.2f}",
            }
            row |= {"False\nreject %": f"{100 * made.false_reject:.2f}", "Cllr": f"{made.cllr:.3f}"}
            yield row | {f"DCF\n{name}": f"{cost:.3f}" for name, cost in made.actual_dcf.items()}


def _interval(low: float, high: float) -> str:
    return "too few voices" if (low, high) == (0, 1) else f"{100 * low:.1f} to {100 * high:.1f}"
