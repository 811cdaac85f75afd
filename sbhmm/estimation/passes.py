"""The steps that training and enrolment share."""

from collections.abc import Sequence

from sbhmm.estimation.posteriors import Alignment
from sbhmm.estimation.reestimation import CollectiveAdaptation, CollectiveReestimation
from sbhmm.estimation.takes import Takes, batch_takes
from sbhmm.models import Bank, Description, Graph
from sbhmm.ragged import Ragged
from sbhmm.shelf import Shelf
from sbhmm.team import Team


def schedule(kmeans: int, baum_welch: int) -> list[Alignment]:
    return ["hard" if epoch < kmeans else "soft" for epoch in range(kmeans + baum_welch)]


def run_passes(
    estimator: CollectiveReestimation, batches: Sequence[Takes], passes: Sequence[Alignment], team: Team = Team()
) -> None:
    for alignment in passes:
        estimator.gather(batches, alignment)
        estimator.step(team)


def flat_start(
    estimator: CollectiveReestimation, features: Ragged | Shelf, chains: Sequence[Graph], team: Team = Team()
) -> None:
    run_passes(estimator, batch_takes(estimator.bank, features, chains, team=team), ["flat"], team)


def speaker_estimator(bank: Bank, description: Description, pool_variances: bool = True) -> CollectiveReestimation:
    """What turns a bank that holds the seeds into speakers' own models."""
    exponents, training = [stream.training_exponent for stream in description.features.streams], description.training
    if not training.relevance:
        return CollectiveReestimation(bank, exponents, training.variance_floor)
    relevance = training.relevance, training.variance_relevance
    return CollectiveAdaptation(bank, exponents, training.variance_floor, *relevance, pool_variances)
