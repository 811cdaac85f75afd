"""A tile is `(items, bands, states)`, each padded to a power of two.

Spare places repeat the last real one, so loads and maxima need no mask. Only stores and sums do.
"""

from typing import TypeAlias

import triton
import triton.language as tl

# For annotations only: a block of values in registers, and one address or a block of them.
# Triton resolves annotations, and refuses an alias made by `type`.
Tile: TypeAlias = tl.tensor  # noqa: UP040
Pointer: TypeAlias = tl.tensor  # noqa: UP040

INF = tl.constexpr(float("inf"))


@triton.jit
def places(
    items: int, bands: int, states: int, ITEMS: tl.constexpr, BANDS: tl.constexpr, STATES: tl.constexpr
) -> tuple[Tile, Tile, Tile, Tile]:
    """This program's items, bands and states, and which places are real. Items are int64, and so offsets are too."""
    # With all three in the tile's shape, every load has one layout and none goes through shared memory.
    zeros = tl.full((ITEMS, BANDS, STATES), 0, tl.int32)
    item = tl.program_id(0).to(tl.int64) * ITEMS + tl.arange(0, ITEMS)[:, None, None] + zeros
    band = tl.arange(0, BANDS)[None, :, None] + zeros
    state = tl.arange(0, STATES)[None, None, :] + zeros
    real = (item < items) & (band < bands) & (state < states)
    return tl.minimum(item, items - 1), tl.minimum(band, bands - 1), tl.minimum(state, states - 1), real


@triton.jit
def at_states(values: Tile, chosen: Tile) -> Tile:
    """For each place, its own item's and band's value at the `chosen` state."""
    # Along one axis of several, Triton gathers by shuffles alone, whose number grows as the square of the states.
    rows = tl.arange(0, values.numel) // values.shape[2] * values.shape[2]
    return tl.reshape(tl.gather(tl.reshape(values, rows.shape), rows + tl.reshape(chosen, rows.shape), 0), values.shape)


@triton.jit
def state_sum(values: Tile, states: int) -> Tile:
    real = tl.arange(0, values.shape[2])[None, None, :] < states
    return tl.sum(tl.where(real, values, 0.0), 2, keep_dims=True)


@triton.jit
def band_mean(values: Tile, bands: int) -> Tile:
    real = tl.arange(0, values.shape[1])[None, :, None] < bands
    return tl.sum(tl.where(real, values, 0.0), 1, keep_dims=True) / bands


@triton.jit
def finite(values: Tile) -> Tile:
    """0 in place of -inf, for a value that is about to be subtracted from others no greater."""
    return tl.where(values > -INF, values, 0.0)
