"""What several sections need to run other libraries at their best."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from hmmlearn.hmm import GMMHMM
from jaxtyping import Float
from pomegranate.distributions import Normal
from pomegranate.gmm import GeneralMixtureModel
from pomegranate.hmm import DenseHMM
from torch import Tensor

_POOL = ThreadPoolExecutor(torch.get_num_threads())


def in_threads[Chunk, Answer](work: Callable[[Chunk], Answer], chunks: Sequence[Chunk]) -> list[Answer]:
    """On as many threads as sbhmm has. hmmlearn's loops run on one core, and so does much of a scan under XLA."""
    return list(_POOL.map(work, chunks))


def quick_seconds(work: Callable[[], object]) -> float:
    """Enough of a timing to choose among set-ups that have run once already."""
    times: list[float] = []
    while sum(times) < 0.1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


class GivenGMMHMM(GMMHMM):
    def _init(self, *_: object) -> None:
        """hmmlearn would run k-means even where every parameter is given."""
        self._init_covar_priors()
        self._fix_priors_shape()

    def _check(self) -> None:
        """The last state's exit leaves its row of transitions short of 1, which hmmlearn would refuse."""


class Hmm(NamedTuple):
    """A model that starts in its first state. Each library gets a copy, with its checks of the data turned off."""

    transitions: Float[Tensor, "states states"]
    means: Float[Tensor, "states mixtures dims"]
    variances: Float[Tensor, "states mixtures dims"]
    weights: Float[Tensor, "states mixtures"]

    def pomegranate(self, ends: Float[Tensor, " states"]) -> DenseHMM:
        transitions, *gaussians = (each.clone() for each in self)
        states = [
            GeneralMixtureModel(
                [Normal(*each, "diag", check_data=False) for each in zip(means, variances, strict=True)],
                weights,
                check_data=False,
            )
            for means, variances, weights in zip(*gaussians, strict=True)
        ]
        return DenseHMM(states, transitions, torch.eye(len(ends))[0], ends, check_data=False)

    def hmmlearn(self, **settings: object) -> GMMHMM:
        states, mixtures, dims = self.means.shape
        model = GivenGMMHMM(states, mixtures, covariance_type="diag", **settings)
        model.transmat_, model.means_, model.covars_, model.weights_ = (each.double().numpy() for each in self)
        model.startprob_, model.n_features = np.eye(states)[0], dims
        return model
