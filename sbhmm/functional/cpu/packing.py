"""Speakers' models in the trial kernel's layout: blocks of speakers, one to a lane.

A last block with lanes to spare has its Gaussians closed up, state after state, so that they take fewer registers.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numba.cpython.unsafe.tuple import tuple_setitem
from torch import Tensor

from sbhmm.functional.cpu.arcs import allowed_moves, sparse_arcs
from sbhmm.functional.cpu.elementary import log
from sbhmm.functional.cpu.emissions import FRAMES
from sbhmm.functional.cpu.lanes import Vectors, filled, keep_alive, register_width, split_float, square_root, vectors
from sbhmm.functional.cpu.runtime import aligned_array, as_array, inlined, kernel
from sbhmm.functional.cpu.tiles import load_tile, put_column, zero_tile

_TILE_STATES = 4
_LN2, _LOG_TAU = math.log(2), math.log(math.tau)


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


class Layout(NamedTuple):
    """`tuple(range(width))` for a block's lanes, a tile of their states, a group of frames, and a tile of those."""

    lanes: tuple
    tile: tuple
    frames: tuple
    group: tuple


@cache
def layout_for(lanes: int) -> Layout:
    return Layout(*(tuple(range(width)) for width in (lanes, _TILE_STATES * lanes, FRAMES, FRAMES * lanes)))


@cache
def starts_of_streams(sizes: tuple[int, ...]) -> np.ndarray:
    return np.cumsum([0, *sizes], dtype=np.uint32)


def lane_rows(speakers: int, states: int, dtype: torch.dtype) -> np.ndarray:
    """For `(blocks, states, lanes)`, the row among speakers × states that it holds. Spare lanes repeat the last."""
    width = register_width(dtype.itemsize)
    firsts = np.arange(0, speakers, width)[:, None]
    held = np.minimum(speakers - firsts, width)
    state, speaker = np.divmod(np.minimum(np.arange(states * width), states * held - 1), held)
    return ((firsts + speaker) * states + state).reshape(-1, states, width)


def to_lanes(values: np.ndarray, rows: np.ndarray, dtype: torch.dtype) -> np.ndarray:
    """From `(speakers, states, ...)` to `(blocks, states, ..., lanes)`."""
    split = np.moveaxis(values.reshape(-1, *values.shape[2:]).take(rows, 0), 2, -1)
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
        starts_of_streams(stream_sizes),
    )


@inlined
def fill_block(
    means: np.ndarray,
    variances: np.ndarray,
    starts: tuple,
    centre: np.ndarray,
    stream_starts: np.ndarray,
    layout: Layout,
    affine: Vectors,
    constants: Vectors,
) -> None:
    """One Gaussian to a lane, from its start in the flattened arrays."""
    dims = len(affine)
    spare = zero_tile(affine[0, 0], layout.tile)
    for dim in range(0, dims, _TILE_STATES):
        put_column(affine[dim:], 0, load_tile(variances, starts, dim, dims - dim, spare))
        put_column(affine[dim:], 1, load_tile(means, starts, dim, dims - dim, spare))
    for stream in range(len(stream_starts) - 1):
        # The variances' product, with its exponent apart, needs only one logarithm.
        product, power = filled(affine[0, 0], 1), filled(affine[0, 0], 0)
        for dim in range(stream_starts[stream], stream_starts[stream + 1]):
            product, more = split_float(product * affine[dim, 0])
            power += more
            scale = 1 / square_root(affine[dim, 0] * 2)
            affine[dim, 0], affine[dim, 1] = scale, (centre[dim] - affine[dim, 1]) * scale
        size = stream_starts[stream + 1] - stream_starts[stream]
        constants[stream] = (log(product) + power * _LN2 + size * _LOG_TAU) * -0.5


@kernel
def fill_gaussians(
    means: np.ndarray, variances: np.ndarray, log_weights: np.ndarray, rows: np.ndarray, layout: Layout, into: Gaussians
) -> None:
    """The trial kernel calls this too, for each utterance whose Gaussians have moved."""
    affine, constants, centre, stream_starts = into
    (speakers, states, mixtures, dims), width = means.shape, len(layout.lanes)
    terms, packed, weights = (
        vectors(affine, layout.lanes),
        vectors(constants, layout.lanes),
        vectors(log_weights, layout.lanes),
    )
    room = np.empty((len(stream_starts) - 1, width), means.dtype)
    own, starts = vectors(room, layout.lanes), layout.lanes
    for dim in range(dims):
        centre[dim] = means[0, 0, 0, dim]
    for block in range(len(affine)):
        for state in range(-(-states * min(speakers - block * width, width) // width)):
            for mixture in range(mixtures):
                for lane in range(width):
                    starts = tuple_setitem(starts, lane, (rows[block, state, lane] * mixtures + mixture) * dims)
                fill_block(means, variances, starts, centre, stream_starts, layout, terms[block, state, mixture], own)
                for stream in range(len(own)):
                    packed[block, state, stream, mixture] = weights[block, state, stream, mixture] + own[stream]
    keep_alive((room,))


def add_couplings(gaussians: Gaussians, couplings: Tensor, means: Tensor, rows: np.ndarray) -> None:
    starts, affine = gaussians.stream_starts.astype(int), gaussians.affine
    # For each dim, the dims that its couplings weigh.
    dims = np.arange(starts[-1])[:, None]
    others = starts[:-1].repeat(np.diff(starts))[:, None] + np.arange(couplings.shape[-1])
    offsets = to_lanes((gaussians.centre - as_array(means))[..., np.minimum(others, dims)], rows, means.dtype)
    affine[..., 2:, :] = -affine[..., :1, :] * to_lanes(
        np.where(others < dims, as_array(couplings), 0), rows, means.dtype
    )
    affine[..., 1, :] += (affine[..., 2:, :] * offsets).sum(-2)


def pack_moves(transitions: Tensor, initial: Tensor, final: Tensor) -> Moves:
    matrices = as_array(transitions)
    arcs, states = sparse_arcs(allowed_moves(matrices)[0], _TILE_STATES), matrices.shape[-1]
    rows = lane_rows(len(matrices), 1, initial.dtype)
    numbers = np.append(np.arange(states), np.full(-states % _TILE_STATES, -1)).reshape(-1, _TILE_STATES)

    def tiled(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        packed = to_lanes(np.where(places < 0, -np.inf, values.take(places, axis=2))[:, None], rows, initial.dtype)
        return packed.reshape(len(rows), values.shape[1], len(places), -1)

    weights = tiled(matrices.reshape(*matrices.shape[:2], -1), arcs.places)
    return Moves(arcs.starts, arcs.sources, weights, tiled(as_array(initial), numbers), tiled(as_array(final), numbers))
