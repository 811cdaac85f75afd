"""The recursions as layers that own their transitions, for use inside any torch model."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from sbhmm.functional import AllPaths, BestPath, forward_backward, viterbi


class _MarkovChain(nn.Module):
    """Learnable log-probabilities. Whatever starts at -inf stays forbidden, and costs nothing.

    Rows of `transitions`, and `initial`, are normalised on each call, so they stay probabilities as they learn.
    `final` is fixed.
    """

    allowed_transitions: Tensor
    allowed_initial: Tensor
    final: Tensor | None

    def __init__(
        self,
        transitions: Float[Tensor, "states states"],
        initial: Float[Tensor, " states"],
        final: Float[Tensor, " states"] | None = None,
    ) -> None:
        super().__init__()
        # The parameters stay finite, because weight decay would turn -inf into NaN.
        self.register_buffer("allowed_transitions", transitions != -torch.inf)
        self.register_buffer("allowed_initial", initial != -torch.inf)
        self.transition_logits = nn.Parameter(transitions.detach().where(self.allowed_transitions, 0))
        self.initial_logits = nn.Parameter(initial.detach().where(self.allowed_initial, 0))
        self.register_buffer("final", None if final is None else final.detach().clone())

    @property
    def transitions(self) -> Float[Tensor, "states states"]:
        return _masked_log_softmax(self.transition_logits, self.allowed_transitions)

    @property
    def initial(self) -> Float[Tensor, " states"]:
        return _masked_log_softmax(self.initial_logits, self.allowed_initial)


def _masked_log_softmax(logits: Tensor, allowed: Tensor) -> Tensor:
    # A row that allows nothing is normalised unmasked, where it would otherwise give NaN.
    counted = allowed | ~allowed.any(-1, keepdim=True)
    return logits.where(counted, -torch.inf).log_softmax(-1).where(allowed, -torch.inf)


class Viterbi(_MarkovChain):
    """`sbhmm.functional.viterbi` with learnable transitions and initial probabilities."""

    def forward(
        self, emissions: Float[Tensor, "batch frames states"], lengths: Int[Tensor, " batch"] | None = None
    ) -> BestPath:
        return viterbi(emissions, self.transitions, self.initial, lengths, self.final)


class ForwardBackward(_MarkovChain):
    """`sbhmm.functional.forward_backward` with learnable transitions and initial probabilities."""

    def forward(
        self, emissions: Float[Tensor, "batch frames states"], lengths: Int[Tensor, " batch"] | None = None
    ) -> AllPaths:
        return forward_backward(emissions, self.transitions, self.initial, lengths, self.final)
