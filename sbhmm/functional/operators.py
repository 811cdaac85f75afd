"""The recursion as torch operators, with gradients taken from occupancies instead of a taped loop.

Every operator takes emissions `(batch, bands, frames, states)`. The other arguments have a row for each item or
one for all, then the bands.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from sbhmm.functional import devices
from sbhmm.functional.cpu import sequences as cpu_sequences

_INPUTS = "Tensor emissions, Tensor transitions, Tensor initial, Tensor final, Tensor lengths, Tensor merges"
# `torch.library.custom_op` would import the compiler on its first call, which takes over a second.
_library = torch.library.Library("sbhmm", "DEF")
_library.define(f"recursion({_INPUTS}, bool maximise) -> (Tensor, Tensor)")
_library.define(f"recursion_backward(Tensor gradients, {_INPUTS}, bool maximise) -> (Tensor, Tensor, Tensor, Tensor)")


def _kernels(emissions: Tensor) -> ModuleType:
    if not devices.runs_triton(emissions, emissions.shape[1], emissions.shape[3]):
        return cpu_sequences
    from sbhmm.functional.cuda import sequences

    return sequences


def _recursion(emissions: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    """Scores, with the best paths under max or the posteriors under log-sum-exp."""
    return _kernels(emissions).recursion(emissions, *others)


def _recursion_backward(gradients: Tensor, emissions: Tensor, *others: Any) -> tuple[Tensor, ...]:
    """Scores, occupancies, and the gradients of the transitions and the final weights."""
    return _kernels(emissions).recursion_backward(gradients, emissions, *others)


def _fake_recursion(emissions: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    paths, posteriors = (
        emissions.new_empty(emissions.shape[:3], dtype=torch.int64),
        emissions.new_empty(emissions.shape),
    )
    return emissions.new_empty(emissions.shape[:1]), paths if others[-1] else posteriors


def _fake_recursion_backward(
    gradients: Tensor, emissions: Tensor, transitions: Tensor, initial: Tensor, final: Tensor, *others: Any
) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in (gradients, emissions, transitions, final))


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.maximise = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output, *tensors)


def _backward(ctx: Any, gradients: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if torch.is_grad_enabled():
        raise NotImplementedError("the recursions have first derivatives only, so create_graph=True is not supported")
    if gradients is None:
        return (None,) * 7
    scores, occupancies, *inputs = ctx.saved_tensors
    # A loss may hand an impossible item NaN, which must not reach the parameters that it shares with the others.
    gradients = gradients.masked_fill(scores == -torch.inf, 0)
    transitions = final = None
    if ctx.maximise or ctx.needs_input_grad[1] or ctx.needs_input_grad[3]:
        _, occupancies, transitions, final = recursion_backward(gradients, *inputs, ctx.maximise)
    # A score is the mean over bands.
    bands = occupancies.shape[1]
    emissions = occupancies * (gradients / bands)[:, None, None, None]
    initial = emissions[:, :, :1].sum(2).sum_to_size(inputs[2].shape)
    transitions, final = (None if counts is None else counts / bands for counts in (transitions, final))
    return emissions, transitions, initial, final, None, None, None


_library.impl("recursion", _recursion, "CompositeExplicitAutograd")
_library.impl("recursion_backward", _recursion_backward, "CompositeExplicitAutograd")
torch.library.register_fake("sbhmm::recursion", _fake_recursion, lib=_library)
torch.library.register_fake("sbhmm::recursion_backward", _fake_recursion_backward, lib=_library)
torch.library.register_autograd("sbhmm::recursion", _backward, setup_context=_save_for_backward, lib=_library)

recursion, recursion_backward = torch.ops.sbhmm.recursion.default, torch.ops.sbhmm.recursion_backward.default
