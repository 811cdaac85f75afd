"""Measured figures beside their targets."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

from timing import print_table


class Target(NamedTuple):
    work: str
    measure: str
    bound: Literal["at least", "at most"]
    limit: float

    def met_by(self, figure: float) -> bool:
        return figure >= self.limit if self.bound == "at least" else figure <= self.limit


# A target that covers many shapes has a finding for each.
type Finding = tuple[Target, float]


def rounded(figure: float) -> str:
    """To three significant digits, with no exponent."""
    return f"{float(f'{figure:.3g}'):,.10g}"


def summary_row(target: Target, figures: Sequence[float]) -> list[str]:
    worst, met = (min if target.bound == "at least" else max)(figures), sum(map(target.met_by, figures))
    spread = [rounded(median(figures)), f"{met} of {len(figures)}"] if len(figures) > 1 else ["", ""]
    verdict = "met" if target.met_by(worst) else "**missed**"
    return [target.work, target.measure, f"{target.bound} {target.limit:,g}", rounded(worst), *spread, verdict]


def print_summary(findings: Sequence[Finding]) -> None:
    by_target = defaultdict(list)
    for target, figure in findings:
        by_target[target].append(figure)
    if by_target:
        print("## Targets\n")
        headings = ["Work", "Measure", "Target", "Measured, worst", "Median", "Cases that meet it", "Result"]
        print_table(headings, (summary_row(*each) for each in by_target.items()))
