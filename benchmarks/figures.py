"""The percentages that the accuracy tables hold, worked out in one way for sbhmm and its peer."""

from collections.abc import Iterable, Mapping, Sequence

from protocols import SNR_DB, Protocol
from timing import print_table

from sbhmm.evaluation import Identification, Trials
from sbhmm.evaluation.summary import trial_list
from sbhmm.metrics import DetectionCurve

Results = Mapping[str, Trials]


def has_strangers(trials: Trials) -> bool:
    return bool(trials.spoken_by().max() >= len(trials.speakers))


def eer_percent(trials: Trials, strangers: bool) -> float:
    """Without the bootstrap that `Verification` runs, which takes longer than the trials."""
    listed = trial_list(trials, strangers)
    assert listed, "the trials lack targets, or impostors of this kind"
    return 100 * DetectionCurve.from_scores(*listed[:2]).eer


def headline(protocol: Protocol, trials: Trials) -> float:
    """The figure that the protocol's targets apply to."""
    if protocol.task == "identify":
        return Identification.of(trials).metrics()["accuracy_percent"]
    return eer_percent(trials, has_strangers(trials))


def headlines(protocol: Protocol, results: Results) -> list[float]:
    return protocol.in_columns({name: headline(protocol, trials) for name, trials in results.items()})


def headline_name(protocol: Protocol, results: Results) -> str:
    if protocol.task == "identify":
        return "identification accuracy"
    return "stranger EER" if has_strangers(results["clean"]) else "EER with enrolled impostors"


def cells(figures: Iterable[float | None]) -> list[str]:
    return ["" if figure is None else f"{figure:.2f}" for figure in figures]


def print_figures(protocol: Protocol, measure: str, rows: Iterable[Sequence[str]]) -> None:
    print(f"{protocol.title}: {measure} in percent, with noises at {SNR_DB:g} dB\n")
    print_table(["System", *protocol.columns], rows)
