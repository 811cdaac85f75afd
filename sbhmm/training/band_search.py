"""The number of bands, their edges and their weights, chosen on enrolment takes held out from training."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import cross_entropy

from sbhmm.errors import require
from sbhmm.features import Bands, FeatureSettings
from sbhmm.scoring import Scorer
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.identification import PhoneClasses, train_identifier
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe

_MOST_EDGES = 9
# Where every held-out take is identified, the loss would otherwise fall for ever as the weights grow.
_WEIGHT_PENALTY = 1e-5


class Candidate(NamedTuple):
    """A split with its best weights, and how the held-out takes fare under it. The loss is their cross-entropy."""

    edges_hz: tuple[float, ...]
    weights: tuple[float, ...]
    loss: float
    accuracy: float

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(
            recipe, bands=Bands(hz=self.edges_hz), scoring=replace(recipe.scoring, band_weights=self.weights)
        )


def every_span(recipe: Recipe) -> FeatureSettings:
    """A stream between each pair of the edges to try. Bands are independent, so all splits can share them."""
    edges = recipe.bands.hz or ()
    require(len(edges) <= _MOST_EDGES, f"bands=search takes at most {_MOST_EDGES} edges in bands.hz, not {len(edges)}")
    return recipe.features.resolve(*(Bands(hz=span) for span in combinations(edges, 2)))


def search_bands(
    data: TrainingSet, classes: PhoneClasses, recipe: Recipe, monitor: Monitor = Monitor()
) -> list[Candidate]:
    """Every split of `every_span` features into at most `bands.search` bands, best first."""
    held_out = data.folds(recipe.training.folds, by_text=False) == 0
    require(held_out.any() and len(data.speakers) > 1, "bands=search needs two speakers, and takes to hold out")
    recipe = replace(recipe, scoring=replace(recipe.scoring, band_weights=None))
    model = train_identifier(data.select((~held_out).nonzero()[:, 0]), classes.select(~held_out), recipe, monitor)
    scores = data.stream_scores(Scorer(model, claims=model.cohort), held_out.nonzero()[:, 0], monitor.team)
    usable = scores.isfinite().all(0).all(1)
    scores, speakers = scores[:, usable], data.spoken_by()[held_out][usable]

    streams = {(stream.low_hz, stream.high_hz): index for index, stream in enumerate(data.settings.streams)}
    lowest, *inner, highest = sorted({edge for span in streams for edge in span})
    splits = [(lowest, *cuts, highest) for count in range(recipe.bands.search) for cuts in combinations(inner, count)]
    candidates = [_weigh(edges, scores[[streams[span] for span in pairwise(edges)]], speakers) for edges in splits]
    return sorted(candidates, key=lambda candidate: candidate.loss)


def _weigh(
    edges: Sequence[float], scores: Float[Tensor, "bands takes speakers"], speakers: Int[Tensor, " takes"]
) -> Candidate:
    """Accuracy on a few hundred takes moves in steps and ties often, so the weights minimise a smooth loss."""
    by_band = (scores - scores.amax(-1, keepdim=True)).movedim(0, -1)
    log_weights = by_band.new_zeros(len(scores), requires_grad=True)
    optimiser = torch.optim.LBFGS([log_weights], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        weights = log_weights.exp()
        total = cross_entropy(by_band @ weights, speakers) + _WEIGHT_PENALTY * weights.sum().square()
        total.backward()
        return total.detach()

    optimiser.step(loss)
    weights = log_weights.detach().softmax(0)
    accuracy = ((by_band @ weights).argmax(1) == speakers).double().mean()
    return Candidate(tuple(edges), tuple(weights.tolist()), float(loss()), float(accuracy))
