"""Spectra in each utterance's noise, projected while they are in the cache. A lane holds a Gaussian."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from sbhmm.functional.cpu.elementary import exp, log_add
from sbhmm.functional.cpu.lanes import Vector, Vectors, borrowed, filled, keep_alive, register_width, vectors
from sbhmm.functional.cpu.runtime import as_array, inlined, kernel
from sbhmm.functional.cpu.tiles import lane_starts, load_tile, spread, store_tile, untiled
from sbhmm.functional.cpu.workers import is_own, on_threads, worker_count

_TILE_COLUMNS = 8


class Blocks(NamedTuple):
    """A matrix by tiles of columns, each with only the rows that aren't 0 there. A band's cepstra have few."""

    starts: np.ndarray  # tiles + 1
    rows: np.ndarray  # slots
    weights: np.ndarray  # slots, columns in a tile

    @classmethod
    def of(cls, matrix: Tensor) -> "Blocks":
        padded = np.pad(as_array(matrix), ((0, 0), (0, -matrix.shape[1] % _TILE_COLUMNS)))
        tiled = padded.reshape(len(padded), -1, _TILE_COLUMNS).swapaxes(0, 1)
        tiles, rows = tiled.any(2).nonzero()
        starts = np.searchsorted(tiles, np.arange(len(tiled) + 1))
        return cls(starts.astype(np.uint32), rows.astype(np.uint32), np.ascontiguousarray(tiled[tiles, rows]))


@inlined
def _project(values: Vectors, matrix: Blocks, columns: tuple, like: Vector, starts: tuple, into: np.ndarray) -> None:
    weights, dims = vectors(matrix.weights, columns), into.shape[-1]
    for tile in range(len(matrix.starts) - 1):
        total = filled(like, 0)
        for slot in range(matrix.starts[tile], matrix.starts[tile + 1]):
            total += values[matrix.rows[slot]] * spread(weights[slot], like)
        store_tile(into, starts, tile * len(columns), dims - tile * len(columns), total)


@inlined
def _add_to_share(
    worker: int,
    workers: int,
    spectra: np.ndarray,
    noise: np.ndarray,
    softness: float,
    matrices: tuple[Blocks, Blocks],
    lane_ids: tuple[tuple, tuple, tuple],
    means: np.ndarray,
    kept: np.ndarray,
) -> None:
    (rows, count, inputs), (lanes, columns, tile), filters = spectra.shape, lane_ids, noise.shape[1]
    room = np.zeros((2, -(-inputs // len(columns)), len(tile)), spectra.dtype)
    tiles, dims, others = vectors(room, tile), means.shape[2], count - kept.shape[1]
    blank = np.zeros((1, len(lanes)), spectra.dtype)
    values, shares = untiled(tiles[0], vectors(blank, lanes)[0]), untiled(tiles[1], vectors(blank, lanes)[0])
    for utterance in range(len(noise)):
        if not is_own(utterance, len(noise), worker, workers):
            continue
        for low, high in ((0, others), (others, count)):
            for first in range(low, high, len(lanes)):
                further = high - 1 - first
                starts = lane_starts(lanes, (min(utterance, rows - 1) * count + first) * inputs, inputs, further)
                for column in range(0, inputs, len(columns)):
                    tiles[0, column // len(columns)] = load_tile(spectra, starts, column, inputs - column, tiles[0, 0])
                for band in range(filters):
                    clean = values[band] * (1 / softness)
                    noisy = log_add(clean, filled(clean, noise[utterance, band] / softness))
                    values[band], shares[band] = noisy * softness, exp(clean - noisy)
                for band in range(inputs - filters):
                    values[filters + band] *= shares[band]
                starts = lane_starts(lanes, (utterance * count + first) * dims, dims, further)
                _project(values, matrices[0], columns, tiles[0, 0], starts, borrowed(means))
                if low == others and high == count:
                    starts = lane_starts(lanes, (utterance * (count - others) + first - others) * dims, dims, further)
                    _project(shares, matrices[1], columns, tiles[0, 0], starts, borrowed(kept))
    keep_alive((room, blank))


@kernel
def _add_noise(workers: int, *arguments: object) -> None:
    on_threads(_add_to_share, workers, arguments)


def project_in_noise(
    spectra: Tensor, noise: Tensor, softness: float, matrices: tuple[Blocks, Blocks], dims: int
) -> tuple[Tensor, Tensor]:
    """The noisy spectra times the first matrix, and the last speaker's shares of speech times the second.

    `spectra` is `(1 or utterances, speakers, gaussians, filters and any slopes)`. `NoiseCompensation` has the formula.
    """
    (_, speakers, gaussians, _), count, width = spectra.shape, len(noise), register_width(spectra.element_size())
    means, kept = (spectra.new_empty(count, each * gaussians, dims) for each in (speakers, 1))
    lane_ids = tuple(tuple(range(each)) for each in (width, _TILE_COLUMNS, _TILE_COLUMNS * width))
    inputs = as_array(spectra.flatten(1, 2)), as_array(noise.to(spectra)), softness, matrices
    workers = worker_count(count, count * speakers * gaussians * matrices[0].weights.size // width)
    _add_noise(workers, *inputs, lane_ids, means.numpy(), kept.numpy())
    return means, kept
