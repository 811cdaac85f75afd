"""Small linear models of cues."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import softplus

Table = Float[Tensor, "trials cues"]

_STEPS, _DECAY = 60, 1e-4


def fit_quantile(cues: Table, values: Float[Tensor, " trials"], above: float) -> Float[Tensor, " cues"]:
    """Weights whose sum of the cues is exceeded by the share `above` of the values. The first cue must be 1."""
    spread = values.std().clamp(min=1e-6)

    def pinball(predictions: Tensor) -> Tensor:
        excess = values / spread - predictions[:, 0]
        return (softplus(excess, beta=30) / above - excess).mean()

    return spread * _minimise(cues, 1, pinball)[:, 0]


def fit_log_odds(classes: Sequence[Table]) -> Float[Tensor, "cues other_classes"]:
    """Logistic regression of each class against the first, all as likely beforehand. The first cue must be 1."""
    sizes = torch.tensor([len(each) for each in classes])
    labels = torch.repeat_interleave(sizes)

    def cross_entropy(log_odds: Tensor) -> Tensor:
        losses = torch.nn.functional.cross_entropy(torch.nn.functional.pad(log_odds, (1, 0)), labels, reduction="none")
        return (losses / sizes[labels]).sum() / len(classes)

    return _minimise(torch.cat(list(classes)), len(classes) - 1, cross_entropy)


@torch.enable_grad()
def _minimise(cues: Table, outputs: int, loss: Callable[[Tensor], Tensor]) -> Tensor:
    """A decay draws the weights of the standardised cues towards 0. A cue that never varies gets none."""
    means, deviations = cues[:, 1:].mean(0), cues[:, 1:].std(0, correction=0)
    scales = (1 / deviations).where(deviations > 1e-6, 0)
    standard = (cues[:, 1:] - means) * scales
    weights = torch.zeros(cues.shape[1], outputs, dtype=cues.dtype, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=_STEPS, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        total = loss(weights[0] + standard @ weights[1:]) + _DECAY * weights[1:].square().sum()
        total.backward()
        return total.detach()

    optimiser.step(step)
    slopes = weights.detach()[1:] * scales[:, None]
    return torch.cat([weights.detach()[:1] - means @ slopes, slopes])
