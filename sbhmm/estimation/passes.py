"""The steps that training and enrolment share."""

from collections.abc import Sequence

from sbhmm.estimation.posteriors import Alignment
from sbhmm.estimation.reestimation import CollectiveAdaptation, CollectiveReestimation
from sbhmm.estimation.takes import batch_takes
from sbhmm.models import Bank, Description, Graph
from sbhmm.ragged import Ragged


def schedule(kmeans: int, baum_welch: int) -> list[Alignment]:
    return ["hard" if epoch < kmeans else "soft" for epoch in range(kmeans + baum_welch)]


def flat_start(estimator: CollectiveReestimation, features: Ragged, chains: Sequence[Graph]) -> None:
    for batch in batch_takes(estimator.bank, features, chains):
        estimator(batch, "flat")
    estimator.step()


def speaker_estimator(bank: Bank, description: Description, pool_variances: bool = True) -> CollectiveReestimation:
    """What turns a bank that holds the seeds into speakers' own models."""
    exponents, training = [stream.training_exponent for stream in description.features.streams], description.training
    if not training.relevance:
        return CollectiveReestimation(bank, exponents, training.variance_floor)
    relevance = training.relevance, training.variance_relevance
    return CollectiveAdaptation(bank, exponents, training.variance_floor, *relevance, pool_variances)
