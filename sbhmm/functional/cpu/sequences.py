"""The recursion on a batch of sequences whose emissions are given: which kernel, on what lanes and threads."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sbhmm.functional.arguments import checked_lengths
from sbhmm.functional.cpu import sweeps
from sbhmm.functional.cpu.arcs import allowed_moves, dense_arcs, sparse_arcs
from sbhmm.functional.cpu.blocks import Batch, Layout, Results
from sbhmm.functional.cpu.lanes import register_width
from sbhmm.functional.cpu.runtime import as_array, run_workers, worker_count

_FEW_STATES = 16


@cache
def _layout(lanes: int, tile_size: int, shared: bool) -> Layout:
    return Layout(*(tuple(range(width)) for width in (lanes, tile_size * lanes, tile_size * (1 if shared else lanes))))


def _is_dense(batch: Batch, degree: int, maximise: bool) -> bool:
    """An arc costs about twice as much in a list as in a matrix, and in a sum it costs an exponential too."""
    states = batch.emissions.shape[3]
    if len(batch.transitions) > 1 and states <= _FEW_STATES:
        return False
    return states <= 2 * degree or (not maximise and degree > 2 and states <= 8 * degree)


def _shape(batch: Batch, items: int, dense: bool) -> tuple[int, int]:
    """The lanes in a block, and the states in a tile."""
    states, register = batch.emissions.shape[3], register_width(batch.emissions.itemsize)
    # A large matrix fills the lanes with one item's states. Several items gain only if they share its loads.
    if dense and states > _FEW_STATES and (len(batch.transitions) > 1 or items < 2 * register):
        return 1, 4 * register
    return (register, 8 if dense and states > 12 else 4) if items > 2 else (1, 4)


def _sweep(batch: Batch, order: np.ndarray, maximise: bool, results: Results, may_scale: bool = True) -> None:
    """Fill the results of the items in `order`, which has the longest first."""
    _, bands, frames, states = batch.emissions.shape
    allowed, degree = allowed_moves(batch.transitions)
    dense = may_scale and _is_dense(batch, degree, maximise)
    lanes, tile_size = _shape(batch, len(order), dense)
    arcs = dense_arcs(states, tile_size) if dense else sparse_arcs(allowed, tile_size)
    layout, blocks = _layout(lanes, tile_size, dense), -(-len(order) // lanes)
    work = blocks * bands * frames * (arcs.places.size * (2 if maximise or dense else 20) + 20 * states)
    workers = worker_count(blocks, work)
    shares, left = [results, *(_with_own_sums(results) for _ in range(workers - 1))], []

    def sweep(worker: int) -> None:
        items = order if workers == 1 else order[np.arange(len(order)) // lanes % workers == worker]
        if dense and not maximise:
            left.extend(items[sweeps.scaled(batch, arcs, items, layout, shares[worker])])
        else:
            sweeps.in_logs(batch, arcs, items, layout, None if maximise else True, shares[worker])

    run_workers(sweep, workers)
    for share in shares[1:]:
        for total, part in zip(results, share, strict=True):
            if part is not total:
                total += part
    if left:
        _sweep(batch, order[np.isin(order, left)], maximise, results, may_scale=False)


def _with_own_sums(results: Results) -> Results:
    """A thread adds up by itself the gradient of a parameter that all items share."""
    transitions, final = (np.zeros_like(sums) if len(sums) == 1 else sums for sums in results[3:])
    return results._replace(transition_gradients=transitions, final_gradients=final)


def _run(
    score_gradients: Tensor | None,
    emissions: Tensor,
    transitions: Tensor,
    initial: Tensor,
    final: Tensor,
    lengths: Tensor,
    merges: Tensor,
    maximise: bool,
) -> Results:
    shape, counting = emissions.shape, score_gradients is not None
    if shape[1] > 1 and not maximise:
        raise ValueError("only best paths are defined for several bands")
    if shape[2] >= 2**24 and emissions.dtype == torch.float32:
        raise ValueError(f"float32 can't count {shape[2]:,} frames: use float64")
    cells, matrices, starts, ends, marks = map(as_array, (emissions, transitions, initial, final, merges))
    dtype = cells.dtype
    scales = np.empty(0, dtype) if score_gradients is None else as_array(score_gradients)
    batch = Batch(cells, matrices, starts, ends, marks, checked_lengths(lengths, shape[2]), scales)
    wants_paths = maximise and not counting
    results = Results(
        np.empty(shape[0], dtype),
        np.empty(shape[:3] if wants_paths else (0, 0, 0), np.int64),
        (np.zeros if maximise else np.empty)((0, 0, 0, 0) if wants_paths else shape, dtype),
        np.zeros(transitions.shape if counting else (0, 0, 0, 0)),
        np.zeros(final.shape if counting else (0, 0, 0)),
    )
    if shape[0]:
        _sweep(batch, (-batch.lengths).argsort(kind="stable"), maximise, results)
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
