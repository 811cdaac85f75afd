"""One frame of the recursion and its ending, with max or log-sum-exp as a parameter.

`sources` and `weights` point at each place's first slot in an `Arcs`. The next slot is `states` further on.
"""

import triton
import triton.language as tl

from sbhmm.functional.cuda.tiles import INF, Pointer, Tile, at_states, band_mean, finite, state_sum


@triton.jit
def _way_in(scores: Tile, sources: Pointer, weights: Pointer, offset: int) -> tuple[Tile, Tile]:
    source = tl.load(sources + offset)
    return at_states(scores, source) + tl.load(weights + offset), source


@triton.jit
def _arrival(
    scores: Tile, sources: Pointer, weights: Pointer, degree: int, states: int, MAXIMISE: tl.constexpr
) -> tuple[Tile, Tile]:
    """The best, or the log-sum, of the ways into each state, and where the first of the best comes from."""
    arrival = tl.full(scores.shape, -INF, scores.dtype)
    origin = tl.full(scores.shape, 0, tl.int32)
    for slot in range(degree):
        score, source = _way_in(scores, sources, weights, slot * states)
        origin = tl.where(score > arrival, source, origin)
        arrival = tl.where(score > arrival, score, arrival)
    if not MAXIMISE:
        best = finite(arrival)
        total = tl.full(scores.shape, 0, scores.dtype)
        for slot in range(degree):
            score, source = _way_in(scores, sources, weights, slot * states)
            total += tl.exp(score - best)
        arrival = best + tl.log(total)
    return arrival, origin


@triton.jit
def merged(values: Tile, merges: Pointer, inside: Tile, bands: int) -> Tile:
    """The mean over bands in place of each band's value (eq. 6), where the frame is marked."""
    if values.shape[1] > 1:
        values = tl.where(tl.load(merges, inside, 0) != 0, band_mean(values, bands), values)
    return values


@triton.jit
def advance(
    scores: Tile,
    taken_out: Tile,
    emissions: Tile,
    frame: int,
    length: Tile,
    initial: Tile,
    merges: Pointer,
    sources: Pointer,
    weights: Pointer,
    degree: int,
    bands: int,
    states: int,
    MAXIMISE: tl.constexpr,
) -> tuple[Tile, Tile, Tile, Tile]:
    """`scores` and `taken_out` a frame later, and that frame's arrivals and origins. Items that have ended stay put.

    Before the first frame, scores are -inf. `taken_out` is float64, and starts at 0.
    """
    arrival, origin = _arrival(scores, sources, weights, degree, states, MAXIMISE)
    # Taking each frame's peak out of the next keeps float32 exact however long the sequence is.
    peak = finite(tl.max(scores, 2, keep_dims=True))
    inside = frame < length
    onward = merged(tl.where(frame == 0, initial, arrival - peak) + emissions, merges + frame, inside, bands)
    return tl.where(inside, onward, scores), taken_out + tl.where(inside, peak, 0.0).to(tl.float64), arrival, origin


@triton.jit
def finish(
    scores: Tile, taken_out: Tile, final: Tile, bands: int, states: int, MAXIMISE: tl.constexpr
) -> tuple[Tile, Tile]:
    """The mean of the bands' scores in float64, and each state's share of its band's endings."""
    endings = tl.where(scores + final > -INF, scores + final, -INF)
    best = tl.max(endings, 2, keep_dims=True)
    if MAXIMISE:
        state = tl.arange(0, scores.shape[2])[None, None, :]
        first = tl.min(tl.where(endings == best, state, states), 2, keep_dims=True)
        shares = (tl.minimum(state, states - 1) == first).to(scores.dtype)
    else:
        shares = tl.exp(endings - finite(best))
        total = state_sum(shares, states)
        shares /= total
        best += tl.log(total)
    return band_mean(taken_out + best.to(tl.float64), bands), shares
