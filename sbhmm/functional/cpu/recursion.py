"""The recursion, forwards and backwards, with max or log-sum-exp as a parameter.

Every band has its own trellis, `(bands, frames, states)`, and one band is the ordinary HMM. The arcs into state j
are numbered from `starts[j]` to `starts[j + 1]`. Ending is a last group of arcs, into a state past the others.
"""

from typing import NamedTuple

import numpy as np
from numpy import inf

from sbhmm.functional.cpu.elementary import exp, log
from sbhmm.functional.cpu.lanes import Vector, Vectors, any_lane, filled, maximum, where, widened
from sbhmm.functional.cpu.runtime import inlined


class Arcs(NamedTuple):
    sources: np.ndarray
    starts: np.ndarray


def find_arcs(transitions: np.ndarray) -> tuple[Arcs, np.ndarray]:
    """The arcs that any of `(..., states, states)` allows, and their places in a flattened matrix."""
    states = transitions.shape[-1]
    targets, sources = (transitions != -inf).reshape(-1, states, states).any(0).T.nonzero()
    starts = np.append(np.searchsorted(targets, np.arange(states + 1)), len(targets) + states)
    # Unsigned indices spare Numba its check for negative ones.
    arcs = Arcs(np.append(sources, np.arange(states)).astype(np.uint32), starts.astype(np.uint32))
    return arcs, sources * states + targets


@inlined
def _arrival(scores: Vectors, weights: Vectors, arcs: Arcs, state: int, maximise: bool) -> Vector:
    """The best, or the log-sum, of the ways into `state`."""
    first, last = arcs.starts[state], arcs.starts[state + 1]
    best = filled(scores[0], -inf)
    for arc in range(first, last):
        best = maximum(scores[arcs.sources[arc]] + weights[arc], best)
    if maximise or last - first < 2:
        return best
    total = filled(best, 0)
    for arc in range(first, last):
        total += exp(scores[arcs.sources[arc]] + weights[arc] - best)
    return best + log(total)


@inlined
def _merge(values: Vectors, row: int, merging: Vector) -> None:
    """Replace each band's value by the mean over bands (eq. 6), in the lanes where `merging` is positive."""
    bands, _, states = values.shape
    if bands > 1 and any_lane(merging > 0):
        for state in range(states):
            total = values[0, row, state]
            for band in range(1, bands):
                total += values[band, row, state]
            for band in range(bands):
                values[band, row, state] = where(merging > 0, total / bands, values[band, row, state])


@inlined
def forward(
    emissions: Vectors,
    trellis: Vectors,
    initial: Vectors,
    weights: Vectors,
    arcs: Arcs,
    merges: Vectors,
    lengths: Vector,
    frames: int,
    maximise: bool,
) -> Vector:
    """Fill `trellis`, which may be `emissions` itself, and return the mean of the bands' scores in float64."""
    bands, _, states = trellis.shape
    impossible = filled(trellis[0, 0, 0], -inf)
    score = widened(impossible)
    taken_out = filled(score, 0)
    for frame in range(frames):
        for band in range(bands):
            if frame == 0:
                for state in range(states):
                    trellis[band, 0, state] = initial[band, state] + emissions[band, 0, state]
                continue
            # Taking each frame's peak out of the next keeps float32 exact however long the sequence is.
            previous = trellis[band, frame - 1]
            peak = impossible
            for state in range(states):
                peak = maximum(previous[state], peak)
            peak = where(peak > -inf, peak, 0.0)
            taken_out += widened(peak)
            for state in range(states):
                arrival = _arrival(previous, weights[band], arcs, state, maximise)
                trellis[band, frame, state] = arrival - peak + emissions[band, frame, state]
        _merge(trellis, frame, merges[frame])
        ending = lengths == frame + 1
        if any_lane(ending):
            total = taken_out
            for band in range(bands):
                total += widened(_arrival(trellis[band, frame], weights[band], arcs, states, maximise))
            score = where(ending, total / bands, score)
    return score


@inlined
def _flow_back(
    flow: Vector,
    scores: Vectors,
    weights: Vectors,
    arcs: Arcs,
    state: int,
    maximise: bool,
    into: Vectors,
    counts: Vectors,
) -> None:
    """Share `flow` among the ways into `state`: by their probabilities, or all to the first of the best."""
    if not any_lane(flow > 0):
        return
    arrival = _arrival(scores, weights, arcs, state, maximise)
    for arc in range(arcs.starts[state], arcs.starts[state + 1]):
        source = arcs.sources[arc]
        if maximise:
            share = where(scores[source] + weights[arc] == arrival, flow, 0.0)
            flow -= share
        else:
            share = flow * exp(scores[source] + weights[arc] - arrival)
        into[source] += share
        if len(counts):
            counts[arc] += widened(share)


@inlined
def backward(
    trellis: Vectors,
    weights: Vectors,
    arcs: Arcs,
    merges: Vectors,
    lengths: Vector,
    frames: int,
    maximise: bool,
    flows: Vectors,
    counts: Vectors,
) -> None:
    """Turn a filled trellis into occupancies in place, by sending a unit of flow back from the end of each band.

    Occupancies are the posteriors under log-sum-exp, and mark the best path under max. Either way they are the
    score's derivatives. `counts`, unless it has no columns, gains the flow along each arc. With no `merges`, each
    band follows its own back-pointers (eq. 9). `flows` is scratch, one for each state.
    """
    bands, _, states = trellis.shape
    zero = filled(trellis[0, 0, 0], 0)
    for frame in range(frames - 1, -1, -1):
        for band in range(bands):
            scores = trellis[band, frame]
            for state in range(states):
                flows[state] = zero
            for state in range(0 if frame + 1 < frames else states, states + 1):
                flow = trellis[band, frame + 1, state] if state < states else where(lengths == frame + 1, zero + 1, 0.0)
                _flow_back(flow, scores, weights[band], arcs, state, maximise, flows, counts[band])
            total = zero
            for state in range(states):
                total += flows[state]
            # Rounding would otherwise drain or swell the flow over a long sequence.
            correction = where(total > 0, 1 / total, 0.0)
            for state in range(states):
                scores[state] = flows[state] * correction
        if len(merges):
            _merge(trellis, frame, merges[frame])
