"""The recursion on a batch of sequences whose emissions are given, one sequence to a lane."""

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import inf
from torch import Tensor

from sbhmm.functional.arguments import checked_lengths
from sbhmm.functional.cpu.lanes import Vector, Vectors, filled, register_width, vectors, where
from sbhmm.functional.cpu.recursion import Arcs, backward, find_arcs, forward
from sbhmm.functional.cpu.runtime import aligned_array, as_array, inlined, kernel, run_workers, worker_count

# Values moved into or out of a lane at a time, so that the interleaved rows stay in the first cache.
_TILE = 256


class _Trace(Enum):
    """What the backward pass is for."""

    PATHS = auto()
    POSTERIORS = auto()
    GRADIENTS = auto()


class _Batch(NamedTuple):
    """`rows` is the batch size, or 1 where all items share a value."""

    emissions: np.ndarray  # batch, bands, frames * states
    transitions: np.ndarray  # rows, bands, arcs
    initial: np.ndarray  # rows, bands, states
    final: np.ndarray  # rows, bands, states
    merges: np.ndarray  # rows, 1, frames
    lengths: np.ndarray  # batch
    score_gradients: np.ndarray  # batch


class _Results(NamedTuple):
    """A result that wasn't asked for has no columns."""

    scores: np.ndarray  # batch
    paths: np.ndarray  # batch, bands, frames
    occupancies: np.ndarray  # batch, bands, frames * states
    transition_gradients: np.ndarray  # rows, bands, arcs
    final_gradients: np.ndarray  # rows, bands, states


class _Scratch(NamedTuple):
    """One block of items, with lanes on the last axis."""

    trellis: np.ndarray
    weights: np.ndarray
    initial: np.ndarray
    merges: np.ndarray
    paths: np.ndarray
    flows: np.ndarray
    counts: np.ndarray
    lengths: np.ndarray
    scores: np.ndarray


@inlined
def _interleave(rows: np.ndarray, items: np.ndarray, count: int, lanes: np.ndarray, offset: int) -> None:
    """Copy the first `count` values of each item's row to its lane, from `offset` on."""
    for band in range(len(lanes)):
        for start in range(0, count, _TILE):
            tile = lanes[band, offset + start :]
            for lane in range(len(items)):
                values = rows[min(items[lane], len(rows) - 1), band, start:]
                for index in range(min(_TILE, count - start)):
                    tile[index, lane] = values[index]


@inlined
def _deinterleave(lanes: np.ndarray, items: np.ndarray, count: int, rows: np.ndarray, padding: float) -> None:
    for band in range(len(lanes)):
        for start in range(0, rows.shape[2], _TILE):
            tile = lanes[band, start:]
            for lane in range(len(items)):
                values = rows[items[lane], band, start:]
                for index in range(min(_TILE, count - start)):
                    values[index] = tile[index, lane]
                for index in range(max(count - start, 0), min(_TILE, len(values))):
                    values[index] = padding


@inlined
def _add_counts(counts: np.ndarray, offset: int, items: np.ndarray, scales: np.ndarray, rows: np.ndarray) -> None:
    for band in range(len(counts)):
        for arc in range(rows.shape[2]):
            for lane in range(len(items)):
                item = items[lane]
                rows[min(item, len(rows) - 1), band, arc] += scales[item] * counts[band, offset + arc, lane]
                counts[band, offset + arc, lane] = 0


@inlined
def _poisoned(poison: Vector, values: Vectors) -> Vector:
    """NaN in the lanes that hold NaN or +inf, which max would hide."""
    for index in range(len(values)):
        poison = where(inf > values[index], poison, np.nan)
    return poison


@inlined
def _read_paths(occupancies: Vectors, frames: int, paths: Vectors) -> None:
    for band in range(len(paths)):
        for frame in range(frames):
            path = filled(paths[0, 0], -1)
            for state in range(occupancies.shape[2]):
                path += occupancies[band, frame, state] * (state + 1)
            paths[band, frame] = path


@kernel
def _run_blocks(
    batch: _Batch, arcs: Arcs, blocks: np.ndarray, maximise: bool, lane_ids: tuple, scratch: _Scratch, results: _Results
) -> None:
    """`blocks` lists items, longest first, and -1 for the lanes to spare."""
    trellis, weights = vectors(scratch.trellis, lane_ids), vectors(scratch.weights, lane_ids)
    initial, merges = vectors(scratch.initial, lane_ids), vectors(scratch.merges, lane_ids)[0]
    flows, counts = vectors(scratch.flows, lane_ids), vectors(scratch.counts, lane_ids)
    bands, capacity, states = trellis.shape
    flat_trellis = scratch.trellis.reshape(bands, capacity * states, len(lane_ids))
    arc_count = batch.transitions.shape[2]
    wants_paths = results.paths.shape[2] > 0

    for block in range(len(blocks)):
        used = 0
        for lane in range(len(lane_ids)):
            item = blocks[block, lane]
            used += item >= 0
            scratch.lengths[0, lane] = batch.lengths[item] if item >= 0 else 0
        items = blocks[block, :used]
        lengths, frames = vectors(scratch.lengths, lane_ids)[0], batch.lengths[items[0]]
        _interleave(batch.emissions, items, frames * states, flat_trellis, 0)
        if block == 0 or len(batch.transitions) > 1:
            _interleave(batch.transitions, items, arc_count, scratch.weights, 0)
        _interleave(batch.final, items, states, scratch.weights, arc_count)
        _interleave(batch.initial, items, states, scratch.initial, 0)
        _interleave(batch.merges, items, frames if bands > 1 else 0, scratch.merges, 0)

        poison = filled(lengths, 0)
        for band in range(bands):
            poison = _poisoned(_poisoned(poison, weights[band]), initial[band])
            for frame in range(frames):
                poison = where(lengths > frame, _poisoned(poison, trellis[band, frame]), poison)
        # A sequence that never ends sends no flow back: its path is all -1, and its gradients are 0.
        lengths = where(poison == 0, lengths, 0.0)
        scores = forward(trellis, trellis, initial, weights, arcs, merges, lengths, frames, maximise)
        vectors(scratch.scores, lane_ids)[0] = where(poison == 0, scores, np.nan)
        for lane in range(used):
            results.scores[items[lane]] = scratch.scores[0, lane]
        lengths = where(scores > -inf, lengths, 0.0)

        merged = merges[: 0 if wants_paths else frames]
        backward(trellis, weights, arcs, merged, lengths, frames, maximise, flows, counts)
        if wants_paths:
            _read_paths(trellis, frames, vectors(scratch.paths, lane_ids))
            _deinterleave(scratch.paths, items, frames, results.paths, -1)
        else:
            _deinterleave(flat_trellis, items, frames * states, results.occupancies, 0)
        _add_counts(scratch.counts, 0, items, batch.score_gradients, results.transition_gradients)
        _add_counts(scratch.counts, arc_count, items, batch.score_gradients, results.final_gradients)


def _run(
    trace: _Trace,
    score_gradients: Tensor | None,
    emissions: Tensor,
    transitions: Tensor,
    initial: Tensor,
    final: Tensor,
    lengths: Tensor,
    merges: Tensor,
    maximise: bool,
) -> _Results:
    """Run the recursion on `(batch, bands, frames, states)` emissions. Transition gradients come back as matrices."""
    size, bands, frames, states = emissions.shape
    dtype = emissions.dtype
    matrices = as_array(transitions)
    arcs, places = find_arcs(matrices)
    batch = _Batch(
        as_array(emissions).reshape(size, bands, frames * states),
        matrices.reshape(len(matrices), bands, states * states).take(places, axis=2),
        as_array(initial),
        as_array(final),
        as_array(merges.to(dtype))[:, None],
        checked_lengths(lengths, frames),
        as_array(emissions.new_empty(0) if score_gradients is None else score_gradients),
    )

    # Idle lanes would only cost memory.
    width = register_width(dtype) if size > 2 else 1
    blocks = np.append(np.argsort(-batch.lengths, kind="stable"), np.full(-size % width, -1)).reshape(-1, width)
    work_per_arc = 4 if maximise else 50
    workers = worker_count(len(blocks), len(blocks) * bands * frames * len(arcs.sources) * work_per_arc)

    counted = trace is _Trace.GRADIENTS
    results = _Results(
        aligned_array(size, dtype=dtype),
        aligned_array(size, bands, frames * (trace is _Trace.PATHS), dtype=torch.int64),
        aligned_array(size, bands, frames * states * (trace is not _Trace.PATHS), dtype=dtype),
        _sums(workers, batch.transitions, counted),
        _sums(workers, batch.final, counted),
    )

    def work(worker: int) -> None:
        share = np.ascontiguousarray(blocks[worker::workers])
        longest = max(int(batch.lengths[share[0, 0]]), 1)
        scratch = _Scratch(
            trellis=aligned_array(bands, longest, states, width, dtype=dtype),
            weights=aligned_array(bands, len(arcs.sources), width, dtype=dtype),
            initial=aligned_array(bands, states, width, dtype=dtype),
            merges=aligned_array(1, longest, width, dtype=dtype),
            paths=aligned_array(bands, longest, width, dtype=dtype),
            flows=aligned_array(states, width, dtype=dtype),
            counts=np.zeros((bands, len(arcs.sources) * counted, width)),
            lengths=aligned_array(1, width, dtype=dtype),
            scores=np.empty((1, width)),
        )
        own = results._replace(
            transition_gradients=results.transition_gradients[worker % len(results.transition_gradients)],
            final_gradients=results.final_gradients[worker % len(results.final_gradients)],
        )
        _run_blocks(batch, arcs, share, maximise, tuple(range(width)), scratch, own)

    if size:
        run_workers(work, workers)
    if not counted:
        return results
    dense = np.zeros((len(matrices), bands, states * states), matrices.dtype)
    dense[..., places] = results.transition_gradients.sum(0)
    return results._replace(transition_gradients=dense, final_gradients=results.final_gradients.sum(0))


def _sums(workers: int, values: np.ndarray, wanted: bool) -> np.ndarray:
    """Zeros to add gradients to: a set for each worker where items share `values`, and else one set for all."""
    rows, bands, columns = values.shape
    return np.zeros((workers if rows == 1 else 1, rows, bands, columns * wanted))


def _like(array: np.ndarray, tensor: Tensor) -> Tensor:
    # Sums in float64 are narrowed first, for devices that have none.
    return torch.from_numpy(array).view(tensor.shape).to(tensor.dtype).to(tensor.device)


def recursion(emissions: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    maximise = others[-1]
    results = _run(_Trace.PATHS if maximise else _Trace.POSTERIORS, None, emissions, *others)
    trace = torch.from_numpy(results.paths).to(emissions.device) if maximise else _like(results.occupancies, emissions)
    return torch.from_numpy(results.scores).to(emissions.device), trace


def recursion_backward(
    gradients: Tensor, emissions: Tensor, transitions: Tensor, initial: Tensor, final: Tensor, *others: Any
) -> tuple[Tensor, Tensor, Tensor]:
    results = _run(_Trace.GRADIENTS, gradients, emissions, transitions, initial, final, *others)
    return (
        _like(results.occupancies, emissions),
        _like(results.transition_gradients, transitions),
        _like(results.final_gradients, final),
    )
