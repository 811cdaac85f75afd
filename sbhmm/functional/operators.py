"""The recursion as torch operators, with gradients taken from occupancies instead of a taped loop.

Emissions are `(batch, bands, frames, states)`, or lack the axis of bands if there is one. The other arguments have the
same leading axes, but may have one row for all items, or lack that axis too. With None for `final`, `lengths` or
`merges`, a path may end anywhere, every frame counts, or every frame merges.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from sbhmm.functional import devices
from sbhmm.functional.cpu import sequences as cpu_sequences

_INPUTS = "Tensor emissions, Tensor transitions, Tensor initial, Tensor? final, Tensor? lengths, Tensor? merges"
# `torch.library.custom_op` would import the compiler on its first call, which takes over a second.
_library = torch.library.Library("sbhmm", "DEF")
_library.define(f"recursion({_INPUTS}, bool maximise) -> (Tensor, Tensor)")
_library.define(f"recursion_backward(Tensor gradients, {_INPUTS}, bool maximise) -> (Tensor, Tensor, Tensor, Tensor)")


def _bands(emissions: Tensor) -> int:
    return emissions.shape[1] if emissions.ndim == 4 else 1


def _kernels(emissions: Tensor) -> ModuleType:
    if not devices.runs_triton(emissions, _bands(emissions), emissions.shape[-1]):
        return cpu_sequences
    from sbhmm.functional.cuda import sequences

    return sequences


def _recursion(emissions: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    """Scores, with the best paths under max or the posteriors under log-sum-exp."""
    scores, traces = _kernels(emissions).recursion(emissions, *others)
    return scores, traces if emissions.ndim == 4 else traces.squeeze(1)


def _recursion_backward(
    gradients: Tensor, emissions: Tensor, transitions: Tensor, initial: Tensor, final: Tensor | None, *others: Any
) -> tuple[Tensor, ...]:
    """Scores, occupancies, and the counts of the transitions and of any final weights, times each item's gradient."""
    inputs = gradients, emissions, transitions, initial, final, *others
    scores, occupancies, moves, endings = _kernels(emissions).recursion_backward(*inputs)
    endings = endings.new_empty(0) if final is None else endings.view(final.shape)
    return scores, occupancies.view(emissions.shape), moves.view(transitions.shape), endings


def _fake_recursion(emissions: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    paths, posteriors = (
        emissions.new_empty(emissions.shape[:-1], dtype=torch.int64),
        emissions.new_empty(emissions.shape),
    )
    return emissions.new_empty(emissions.shape[:1]), paths if others[-1] else posteriors


def _fake_recursion_backward(
    gradients: Tensor, emissions: Tensor, transitions: Tensor, initial: Tensor, final: Tensor | None, *others: Any
) -> tuple[Tensor, ...]:
    shapes = gradients.shape, emissions.shape, transitions.shape, 0 if final is None else final.shape
    return tuple(emissions.new_empty(shape) for shape in shapes)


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
    # A score is the mean over bands.
    gradients = gradients / _bands(inputs[0])
    transitions = initial = final = None
    if ctx.maximise or ctx.needs_input_grad[1] or ctx.needs_input_grad[3]:
        _, occupancies, transitions, final = recursion_backward(gradients, *inputs, ctx.maximise)
    emissions = occupancies * gradients.view(-1, *[1] * (occupancies.ndim - 1))
    if ctx.needs_input_grad[2]:
        initial = emissions[..., :1, :].sum(-2).sum_to_size(inputs[2].shape)
    return emissions, transitions, initial, final if ctx.needs_input_grad[3] else None, None, None, None


_library.impl("recursion", _recursion, "CompositeExplicitAutograd")
_library.impl("recursion_backward", _recursion_backward, "CompositeExplicitAutograd")
torch.library.register_fake("sbhmm::recursion", _fake_recursion, lib=_library)
torch.library.register_fake("sbhmm::recursion_backward", _fake_recursion_backward, lib=_library)
torch.library.register_autograd("sbhmm::recursion", _backward, setup_context=_save_for_backward, lib=_library)

_operator, recursion_backward = torch.ops.sbhmm.recursion.default, torch.ops.sbhmm.recursion_backward.default


def recursion(*arguments: Any) -> tuple[Tensor, Tensor]:
    if devices.may_want_gradients(*arguments[:4]):
        return _operator(*arguments)
    # torch's own way to find that no gradient is wanted takes as long as all the rest of a short call.
    with torch._C._AutoDispatchBelowAutograd():
        return _operator(*arguments)
