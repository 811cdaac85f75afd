"""Speakers' models in the trial kernel's layout: blocks of speakers, one to a lane."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sbhmm.functional.cpu.arcs import allowed_moves, sparse_arcs
from sbhmm.functional.cpu.elementary import log
from sbhmm.functional.cpu.lanes import filled, register_width, square_root, vectors
from sbhmm.functional.cpu.runtime import aligned_array, as_array, kernel

TILE_STATES = 4
_LOG_PI = math.log(math.pi)


class Gaussians(NamedTuple):
    """A log-density in a stream is `constant - sum((scale * y + shift + couplings @ y) ** 2)`, for y = x - centre."""

    affine: np.ndarray  # blocks, states, mixtures, dims, (scale, shift, *couplings), lanes
    constants: np.ndarray  # blocks, states, streams, mixtures, lanes
    centre: np.ndarray  # dims
    stream_starts: np.ndarray  # streams + 1


class Moves(NamedTuple):
    starts: np.ndarray
    sources: np.ndarray
    weights: np.ndarray  # blocks, bands, slots, lanes of a tile
    initial: np.ndarray  # blocks, bands, tiles, lanes of a tile
    final: np.ndarray  # blocks, bands, tiles, lanes of a tile


def to_lanes(values: np.ndarray, dtype: torch.dtype) -> np.ndarray:
    """Split the leading axis of speakers into blocks, and lanes that go last. The last speaker fills spare lanes."""
    width = register_width(dtype.itemsize)
    blocks = -(-len(values) // width)
    split = np.moveaxis(values.take(np.arange(blocks * width).reshape(blocks, width), 0, mode="clip"), 1, -1)
    packed = aligned_array(*split.shape, dtype=dtype)
    packed[...] = split
    return packed


def blank_gaussians(
    log_weights: np.ndarray, stream_sizes: tuple[int, ...], terms: int, dtype: torch.dtype
) -> Gaussians:
    blocks, states, _, mixtures, width = log_weights.shape
    return Gaussians(
        aligned_array(blocks, states, mixtures, sum(stream_sizes), terms, width, dtype=dtype),
        aligned_array(*log_weights.shape, dtype=dtype),
        aligned_array(sum(stream_sizes), dtype=dtype),
        np.cumsum([0, *stream_sizes]).astype(np.uint32),
    )


@kernel
def fill_gaussians(
    means: np.ndarray,
    variances: np.ndarray,
    log_weights: np.ndarray,
    lane_ids: tuple,
    affine: np.ndarray,
    constants: np.ndarray,
    centre: np.ndarray,
    stream_starts: np.ndarray,
) -> None:
    """Fill the parts of a `Gaussians`. It is a kernel because Gaussians that move are packed for each utterance."""
    speakers, states, mixtures, dims = means.shape
    terms, packed, weights = vectors(affine, lane_ids), vectors(constants, lane_ids), vectors(log_weights, lane_ids)
    for dim in range(dims):
        centre[dim] = means[0, 0, 0, dim]
    for block in range(len(affine)):
        for state in range(states):
            for mixture in range(mixtures):
                interleaved, own = affine[block, state, mixture], terms[block, state, mixture]
                for lane in range(len(lane_ids)):
                    speaker = min(block * len(lane_ids) + lane, speakers - 1)
                    mean, variance = means[speaker, state, mixture], variances[speaker, state, mixture]
                    for dim in range(dims):
                        interleaved[dim, 0, lane], interleaved[dim, 1, lane] = variance[dim], mean[dim]
                for stream in range(len(stream_starts) - 1):
                    normaliser = filled(own[0, 0], 0)
                    for dim in range(stream_starts[stream], stream_starts[stream + 1]):
                        doubled = own[dim, 0] * 2
                        normaliser += log(doubled) + _LOG_PI
                        own[dim, 0] = 1 / square_root(doubled)
                        own[dim, 1] = (centre[dim] - own[dim, 1]) * own[dim, 0]
                    packed[block, state, stream, mixture] = weights[block, state, stream, mixture] - normaliser * 0.5


def add_couplings(gaussians: Gaussians, couplings: Tensor, means: Tensor) -> None:
    starts, affine = gaussians.stream_starts.astype(int), gaussians.affine
    # For each dim, the dims that its couplings weigh.
    dims = np.arange(starts[-1])[:, None]
    others = starts[:-1].repeat(np.diff(starts))[:, None] + np.arange(couplings.shape[-1])
    offsets = to_lanes((gaussians.centre - as_array(means))[..., np.minimum(others, dims)], means.dtype)
    affine[..., 2:, :] = -affine[..., :1, :] * to_lanes(np.where(others < dims, as_array(couplings), 0), means.dtype)
    affine[..., 1, :] += (affine[..., 2:, :] * offsets).sum(-2)


def pack_moves(transitions: Tensor, initial: Tensor, final: Tensor) -> Moves:
    matrices = as_array(transitions)
    arcs, states = sparse_arcs(allowed_moves(matrices)[0], TILE_STATES), matrices.shape[-1]
    numbers = np.append(np.arange(states), np.full(-states % TILE_STATES, -1)).reshape(-1, TILE_STATES)

    def tiled(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        packed = to_lanes(np.where(places < 0, -np.inf, values.take(places, axis=2)), initial.dtype)
        return packed.reshape(*packed.shape[:3], -1)

    weights = tiled(matrices.reshape(*matrices.shape[:2], -1), arcs.places)
    return Moves(arcs.starts, arcs.sources, weights, tiled(as_array(initial), numbers), tiled(as_array(final), numbers))
