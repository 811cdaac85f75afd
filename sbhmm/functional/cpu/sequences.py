"""The recursion on a batch of sequences whose emissions are given: which kernel, on what lanes and threads."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sbhmm.functional.arguments import checked_lengths
from sbhmm.functional.cpu.arcs import allowed_moves, dense_arcs, sparse_arcs
from sbhmm.functional.cpu.blocks import Batch, Layout, Results
from sbhmm.functional.cpu.lanes import register_width
from sbhmm.functional.cpu.runtime import as_array
from sbhmm.functional.cpu.scaled_sweeps import scaled
from sbhmm.functional.cpu.sweeps import in_logs
from sbhmm.functional.cpu.workers import worker_count

_FEW_STATES = 16


@cache
def _layout(lanes: int, tile_size: int, shared: bool) -> Layout:
    return Layout(*(tuple(range(width)) for width in (lanes, tile_size * lanes, tile_size * (1 if shared else lanes))))


def _is_dense(batch: Batch, degree: int, returns: bool, maximise: bool) -> bool:
    """An arc costs about twice as much in a list as in a matrix, and in a sum it costs an exponential too."""
    states = batch.emissions.shape[3]
    if maximise:
        return states < 2 * degree and (len(batch.transitions) == 1 or states > _FEW_STATES)
    # With no way back, the first states soon fall too far behind for scaled probabilities.
    return (returns or states == 1) and states <= (8 if degree > 2 else 2) * degree


def _shape(batch: Batch, items: int, dense: bool, maximise: bool) -> tuple[int, int]:
    """The lanes in a block, and the states in a tile."""
    states, register = batch.emissions.shape[3], register_width(batch.emissions.itemsize)
    # A large matrix fills the lanes with one item's states. Several items gain only if they share its loads.
    if dense and states > _FEW_STATES and (len(batch.transitions) > 1 or items < 2 * register):
        return 1, 4 * register
    # A register holds few float64s, so with few states a tile of twice the items wastes less.
    if batch.emissions.itemsize == 8 and states <= 12 and items >= 16 * register:
        return 2 * register, 2
    return (register, 8 if dense and not maximise and states > 20 else 4) if items > 2 else (1, 4)


def _sweep(batch: Batch, order: np.ndarray, maximise: bool, results: Results, may_scale: bool = True) -> None:
    """Fill the results of the items in `order`, which has the longest first. It adds to any gradients."""
    (_, bands, frames, states), counting = batch.emissions.shape, len(batch.score_gradients) > 0
    allowed, degree, returns = allowed_moves(batch.transitions)
    dense = may_scale and _is_dense(batch, degree, returns, maximise)
    lanes, tile_size = _shape(batch, len(order), dense, maximise)
    arcs = dense_arcs(states, tile_size) if dense else sparse_arcs(allowed, tile_size)
    layout, blocks = _layout(lanes, tile_size, dense and len(batch.transitions) == 1), -(-len(order) // lanes)
    work = blocks * bands * frames * (arcs.places.size * (2 if maximise or dense else 20) + 20 * states)
    workers = worker_count(blocks, work)
    shares = _with_sums_for_each(results, workers) if counting else results
    if maximise:
        retracing = dense and lanes > 1 and states > 8 and not counting
        ways_in = batch.transitions[0].mT.copy() if retracing else None
        in_logs(workers, batch, arcs, order, layout, None, ways_in, shares)
    elif not dense:
        in_logs(workers, batch, arcs, order, layout, True, None, shares)
    else:
        scaled(workers, batch, arcs, order, layout, shares, left := np.zeros(len(order), bool))
        if left.any():
            _sweep(batch, order[left], maximise, results, may_scale=False)
    for total, parts in zip(results[3:], shares[3:], strict=True):
        if parts is not total:
            total += parts.sum(0)


def _with_sums_for_each(results: Results, workers: int) -> Results:
    """Each worker adds up by itself the gradient of a parameter that all items share."""
    shared = (np.zeros((workers, *sums.shape[1:])) if len(sums) == 1 < workers else sums for sums in results[3:])
    return Results(*results[:3], *shared)


def _run(
    score_gradients: Tensor | None,
    emissions: Tensor,
    transitions: Tensor,
    initial: Tensor,
    final: Tensor | None,
    lengths: Tensor | None,
    merges: Tensor | None,
    maximise: bool,
) -> Results:
    cells, counting = as_array(emissions), score_gradients is not None
    cells = cells if cells.ndim == 4 else cells[:, None]
    (count, bands, frames, states), dtype = cells.shape, cells.dtype
    if bands > 1 and not maximise:
        raise ValueError("only best paths are defined for several bands")
    if frames >= 2**24 and cells.itemsize == 4:
        raise ValueError(f"float32 can't count {frames:,} frames: use float64")
    batch = Batch(
        cells,
        as_array(transitions).reshape(-1, bands, states, states),
        as_array(initial).reshape(-1, bands, states),
        np.zeros((1, bands, states), dtype) if final is None else as_array(final).reshape(-1, bands, states),
        np.ones((1, frames), bool) if merges is None else as_array(merges),
        np.full(count, frames) if lengths is None else checked_lengths(lengths, frames),
        np.empty(0, dtype) if score_gradients is None else as_array(score_gradients),
    )
    wants_paths = maximise and not counting
    results = Results(
        np.empty(count, dtype),
        np.empty(cells.shape[:3] if wants_paths else (0, 0, 0), np.int64),
        (np.zeros if maximise else np.empty)((0, 0, 0, 0) if wants_paths else cells.shape, dtype),
        np.zeros(batch.transitions.shape if counting else (0, 0, 0, 0)),
        np.zeros(batch.final.shape if counting else (0, 0, 0)),
    )
    if count:
        order = np.arange(count) if lengths is None else (-batch.lengths).argsort(kind="stable")
        _sweep(batch, order, maximise, results)
    return results


def _beside(array: np.ndarray, tensor: Tensor) -> Tensor:
    return torch.from_numpy(array) if tensor.is_cpu else torch.from_numpy(array).to(tensor.device)


def recursion(emissions: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    results = _run(None, emissions, *others)
    return _beside(results.scores, emissions), _beside(results.paths if others[-1] else results.occupancies, emissions)


def recursion_backward(gradients: Tensor, emissions: Tensor, *others: Any) -> tuple[Tensor, ...]:
    scores, _, *counts = _run(gradients, emissions, *others)
    # Sums in float64 are narrowed first, for devices that have none.
    return tuple(_beside(each.astype(scores.dtype, copy=False), emissions) for each in (scores, *counts))
