"""The kernels that sweep over given emissions: forwards, and then back for paths, occupancies or counts of arcs.

`trellis`, `arrivals` and `occupancies` are `(batch, bands, frames, states)`. Under log-sum-exp, `arrivals` is the
log-sum of the ways into each state. Under max it is the state that the best way comes from, and `trellis` is unused.
An argument with `rows` has one for each item, or one for all.
"""

import triton
import triton.language as tl

from sbhmm.functional.cuda.recursion import advance, finish, merged
from sbhmm.functional.cuda.runtime import kernel
from sbhmm.functional.cuda.tiles import INF, Pointer, Tile, at_states, band_mean, finite, places, state_sum


@kernel
def forward(
    emissions: Pointer,
    lengths: Pointer,
    sources: Pointer,
    weights: Pointer,
    degree: Pointer,
    weight_rows: int,
    initial: Pointer,
    initial_rows: int,
    final: Pointer,
    final_rows: int,
    merges: Pointer,
    merge_rows: int,
    trellis: Pointer,
    arrivals: Pointer,
    endings: Pointer,
    totals: Pointer,
    frames: int,
    batch: int,
    bands: int,
    states: int,
    ITEMS: tl.constexpr,
    BANDS: tl.constexpr,
    STATES: tl.constexpr,
    MAXIMISE: tl.constexpr,
) -> None:
    """Fill `trellis`, `arrivals`, each state's share of the `endings`, and each item's score in `totals`."""
    item, band, state, real = places(batch, bands, states, ITEMS, BANDS, STATES)
    length, slots = tl.load(lengths + item), tl.load(degree)
    own_weights = weights + (item % weight_rows * bands + band) * states * states + state
    own_initial = tl.load(initial + (item % initial_rows * bands + band) * states + state)
    own_final = tl.load(final + (item % final_rows * bands + band) * states + state)
    own_merges = merges + item % merge_rows * frames

    # Max would hide NaN and +inf.
    sound = (own_initial < INF) & (own_final < INF)
    for slot in range(slots):
        sound &= tl.load(own_weights + slot * states) < INF

    scores = tl.full(item.shape, -INF, own_initial.dtype)
    taken_out = tl.full(item.shape, 0, tl.float64)
    cell = (item * bands + band) * frames * states + state
    for frame in range(tl.max(length)):
        emitted = tl.load(emissions + cell, frame < length, 0.0)
        sound &= emitted < INF
        scores, taken_out, arrival, origin = advance(
            scores, taken_out, emitted, frame, length, own_initial, own_merges,
            sources + state, own_weights, slots, bands, states, MAXIMISE,
        )  # fmt: skip
        if MAXIMISE:
            tl.store(arrivals + cell, origin, real)
        else:
            tl.store(arrivals + cell, arrival, real)
            tl.store(trellis + cell, scores, real)
        cell += states

    total, shares = finish(scores, taken_out, own_final, bands, states, MAXIMISE)
    total += band_mean(state_sum(tl.where(sound, 0.0, float("nan")), states), bands)
    tl.store(totals + item, total, real & (band == 0) & (state == 0))
    tl.store(endings + (item * bands + band) * states + state, tl.where(total > -INF, shares, 0.0), real)


@kernel
def backtrack(
    arrivals: Pointer,
    lengths: Pointer,
    last_states: Pointer,
    paths: Pointer,
    frames: int,
    states: int,
    bands: int,
    count: int,
    PATHS: tl.constexpr,
) -> None:
    """Each band follows its own back-pointers (eq. 9). There are `count` paths in all."""
    path = tl.program_id(0).to(tl.int64) * PATHS + tl.arange(0, PATHS)
    length = tl.load(lengths + path // bands, path < count, 0)
    state = tl.load(last_states + path, path < count, 0).to(tl.int32)
    for step in range(tl.max(length)):
        frame = path * frames + length - 1 - step
        tl.store(paths + frame, state, step < length)
        state = tl.load(arrivals + frame * states + state, step < length, 0)


@triton.jit
def _share(
    trellis: Pointer,
    arrivals: Pointer,
    row: Tile,
    source: Tile,
    target: Tile,
    weight: Tile,
    states: int,
    inside: Tile,
    MAXIMISE: tl.constexpr,
) -> Tile:
    """How much of the flow through `target`, in the frame at offset `row`, came by the arc from `source`."""
    arrival = tl.load(arrivals + row + target, inside, 0)
    if MAXIMISE:
        share = (arrival == source).to(weight.dtype)
    else:
        share = tl.exp(tl.load(trellis + row - states + source, inside, 0.0) + weight - finite(arrival))
    return tl.where(inside, share, 0.0)


@kernel
def flow_back(
    trellis: Pointer,
    arrivals: Pointer,
    endings: Pointer,
    lengths: Pointer,
    targets: Pointer,
    weights: Pointer,
    degree: Pointer,
    weight_rows: int,
    merges: Pointer,
    merge_rows: int,
    occupancies: Pointer,
    frames: int,
    batch: int,
    bands: int,
    states: int,
    ITEMS: tl.constexpr,
    BANDS: tl.constexpr,
    STATES: tl.constexpr,
    MAXIMISE: tl.constexpr,
) -> None:
    """Send a unit of flow back from the end of each band. The arcs are those out of each state."""
    item, band, state, real = places(batch, bands, states, ITEMS, BANDS, STATES)
    length, slots = tl.load(lengths + item), tl.load(degree)
    own_weights = weights + (item % weight_rows * bands + band) * states * states + state
    own_merges = merges + item % merge_rows * frames

    flow = tl.load(endings + (item * bands + band) * states + state)
    for step in range(tl.max(length)):
        frame = length - 1 - step
        row = ((item * bands + band) * frames + frame) * states
        flow = merged(flow, own_merges + frame, frame >= 0, bands)
        tl.store(occupancies + row + state, flow, real & (frame >= 0))
        earlier = tl.full(flow.shape, 0, flow.dtype)
        for slot in range(slots):
            target, weight = tl.load(targets + slot * states + state), tl.load(own_weights + slot * states)
            share = _share(trellis, arrivals, row, state, target, weight, states, frame > 0, MAXIMISE)
            earlier += at_states(flow, target) * share
        # Rounding would otherwise drain or swell the flow over a long sequence.
        total = state_sum(earlier, states)
        flow = earlier / tl.where(total > 0, total, 1.0)


@kernel
def count_arcs(
    trellis: Pointer,
    arrivals: Pointer,
    occupancies: Pointer,
    lengths: Pointer,
    scales: Pointer,
    sources: Pointer,
    weights: Pointer,
    degree: Pointer,
    weight_rows: int,
    counts: Pointer,
    groups: int,
    frames: int,
    batch: int,
    bands: int,
    states: int,
    FRAMES: tl.constexpr,
    STATES: tl.constexpr,
    MAXIMISE: tl.constexpr,
) -> None:
    """Σ over a group's items of scale × the flow along each arc, into `(groups, bands, states, states)`.

    A program takes one slot of one band for one group, whose items must share their weights.
    """
    program = tl.program_id(0).to(tl.int64)
    slot, band, group = program // groups // bands, program // groups % bands, program % groups
    if slot < tl.load(degree):
        place = tl.arange(0, STATES)
        target = tl.minimum(place, states - 1)
        source = tl.load(sources + slot * states + target)
        weight = tl.load(weights + ((group % weight_rows * bands + band) * states + slot) * states + target)
        total = tl.full((FRAMES, STATES), 0, tl.float64)
        for item in range(group, batch, groups):
            length, scale = tl.load(lengths + item), tl.load(scales + item)
            for start in range(1, length, FRAMES):
                frame = start + tl.arange(0, FRAMES)[:, None]
                row, inside = ((item * bands + band) * frames + frame) * states, frame < length
                share = _share(
                    trellis, arrivals, row, source[None, :], target[None, :], weight[None, :], states, inside, MAXIMISE
                )
                total += (tl.load(occupancies + row + target[None, :], inside, 0.0) * share * scale).to(tl.float64)
        cell = ((group * bands + band) * states + source) * states + target
        tl.store(counts + cell, tl.sum(total, 0), place < states)
