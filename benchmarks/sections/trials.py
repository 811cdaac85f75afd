"""Trial scoring, from features to Viterbi scores, through the `Scorer` that `evaluate.py` calls."""

from collections.abc import Iterator, Sequence

import torch
from timing import best_seconds, print_table
from torch import Tensor

from sections import Options
from sections.findings import Finding, Target, rounded
from sections.peers import quick_seconds
from sections.trial_job import Job, Shape
from sections.trial_peers import SetUp, dynamax, hmmlearn, plain_torch, pomegranate

# The targets were set on the first.
SHAPES = [Shape(3000, 50, 20, 4, 2), Shape(1, 50, 20, 4, 2), Shape(200, 137, 7, 9, 3), Shape(40, 80, 500, 14, 1)]
PEERS = {"plain torch": plain_torch, "dynamax": lambda job: [next(dynamax(job))], "dynamax, tuned": dynamax}
FIRST_SHAPE_PEERS = {"pomegranate": pomegranate, "hmmlearn": hmmlearn}


def checked_trials(set_up: SetUp, expected: Tensor) -> int:
    """How many trials the set-up scores, all of which must agree with ours."""
    scores = set_up.scores(set_up.work()).double()
    torch.testing.assert_close(
        scores, expected[: len(scores)], rtol=1e-4, atol=0, msg=lambda problem: f"{set_up.name}: {problem}"
    )
    return scores.numel()


def fastest(set_ups: Sequence[SetUp], expected: Tensor) -> tuple[str, float]:
    """The best set-up's name and its trials a second. It is then timed for as long as sbhmm is."""
    trials = [checked_trials(each, expected) for each in set_ups]
    rates = [count / quick_seconds(each.work) for count, each in zip(trials, set_ups, strict=True)]
    best = rates.index(max(rates))
    return set_ups[best].name, max(rates[best], trials[best] / best_seconds(set_ups[best].work))


def findings(work: str, leads: dict[str, float]) -> Iterator[Finding]:
    usual = min(lead for library, lead in leads.items() if library in ("dynamax", *FIRST_SHAPE_PEERS))
    yield Target(work, "× the best peer, with dynamax as is usual", "at least", 10), usual
    yield Target(work, "× the best peer, with dynamax tuned", "at least", 10), min(usual, leads["dynamax, tuned"])
    yield Target(work, "× plain batched torch", "at least", 3), leads["plain torch"]


def run(options: Options) -> Iterator[Finding]:
    print("## Trial scoring\n")
    rows = []
    for shape in SHAPES:
        job, first = Job(shape), shape == SHAPES[0]
        expected = job.sbhmm()()
        ours, with_ucn = (expected.numel() / best_seconds(job.sbhmm(method)) for method in ("raw", "ucn"))
        peers = PEERS | FIRST_SHAPE_PEERS if first else PEERS
        theirs = {library: fastest(list(peer(job)), expected) for library, peer in peers.items()}
        leads = {library: ours / rate for library, (_, rate) in theirs.items()}
        results = [("sbhmm", ("raw scores", ours)), ("sbhmm", ("with UCN", with_ucn)), *theirs.items()]
        for place, (library, (name, rate)) in enumerate(results):
            lead = rounded(leads[library]) if library in leads else ""
            share = options.share_of_peak(shape.trial_operations, 1 / rate)
            rows.append(["" if place else shape, library, name, rounded(rate), share, lead])
        yield from findings(f"Trial scoring, {shape if first else 'other shapes'}", leads)
    headings = ["Utterances, models", "Library", "Set-up", "Trials a second", "Share of peak", "sbhmm's lead, times"]
    print_table(headings, rows)
