"""Speakers' models in the trial kernel's layout: blocks of speakers, one to a lane."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sbhmm.functional.cpu.lanes import register_width
from sbhmm.functional.cpu.recursion import Arcs, find_arcs
from sbhmm.functional.cpu.runtime import aligned_array, as_array


class Gaussians(NamedTuple):
    """A log-density in a stream is `constant - sum((scale * y + shift + couplings @ y) ** 2)`, for y = x - centre."""

    affine: np.ndarray  # blocks, states, mixtures, dims, (scale, shift, *couplings), lanes
    constants: np.ndarray  # blocks, states, streams, mixtures, lanes
    centre: np.ndarray  # dims
    stream_starts: np.ndarray  # streams + 1


class Moves(NamedTuple):
    arcs: Arcs
    initial: np.ndarray  # blocks, bands, states, lanes
    weights: np.ndarray  # blocks, bands, arcs, lanes


def _to_lanes(values: np.ndarray, dtype: torch.dtype) -> np.ndarray:
    """Split the leading axis of speakers into blocks, and lanes that go last. The last speaker fills spare lanes."""
    width = register_width(dtype)
    blocks = -(-len(values) // width)
    split = np.moveaxis(values.take(np.arange(blocks * width).reshape(blocks, width), 0, mode="clip"), 1, -1)
    packed = aligned_array(*split.shape, dtype=dtype)
    packed[...] = split
    return packed


def pack_gaussians(
    means: Tensor, variances: Tensor, log_weights: Tensor, stream_sizes: tuple[int, ...], couplings: Tensor | None
) -> Gaussians:
    starts = np.cumsum([0, *stream_sizes])
    centre = as_array(means).mean((0, 1, 2))
    scales, offsets = (2 * as_array(variances)) ** -0.5, centre - as_array(means)
    affine = np.stack([scales, offsets * scales], axis=-1)
    if couplings is not None:
        # For each dim, the dims that its couplings weigh.
        dims = np.arange(len(centre))[:, None]
        others = starts[:-1].repeat(stream_sizes)[:, None] + np.arange(couplings.shape[-1])
        predictors = np.where(others < dims, -scales[..., None] * as_array(couplings), 0)
        affine[..., 1] += (predictors * offsets[..., np.minimum(others, dims)]).sum(-1)
        affine = np.concatenate([affine, predictors], axis=-1)
    normalisers = np.add.reduceat(np.log(2 * np.pi * as_array(variances)) / 2, starts[:-1], axis=-1)
    constants = as_array(log_weights) - normalisers.swapaxes(-1, -2)
    return Gaussians(
        _to_lanes(affine, means.dtype), _to_lanes(constants, means.dtype), centre, starts.astype(np.uint32)
    )


def pack_moves(transitions: Tensor, initial: Tensor, final: Tensor) -> Moves:
    matrices = as_array(transitions)
    arcs, places = find_arcs(matrices)
    weights = np.concatenate([matrices.reshape(*matrices.shape[:2], -1).take(places, axis=2), as_array(final)], axis=2)
    return Moves(arcs, _to_lanes(as_array(initial), initial.dtype), _to_lanes(weights, initial.dtype))
