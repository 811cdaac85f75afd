"""Scores relative to the speakers who compete best for the same utterance."""

from jaxtyping import Float
from torch import Tensor


def cohort_mean(
    values: Float[Tensor, "utterances speakers"], ranking: Float[Tensor, "utterances speakers"], size: int
) -> Float[Tensor, "utterances speakers"]:
    """For each claim, the mean of `values` over the `size` other speakers who rank highest, or all if fewer."""
    size = min(size, ranking.shape[1] - 1)
    # A claim from among the leaders is judged against the rest of them and the runner-up.
    leaders = ranking.topk(size + 1).indices
    leading = values.gather(1, leaders)
    without_each = leading.sum(1, keepdim=True) - leading
    return without_each[:, -1:].expand_as(values).scatter(1, leaders, without_each) / size
