"""The trial kernel's emissions, for a few frames at a time so that each load of a Gaussian serves them all.

Values here are `(frames, items, bands, states)`. `plane` is speakers × states: the step from one term to the next.
"""

import triton
import triton.language as tl

from sbhmm.functional.cuda.tiles import INF, Pointer, Tile, finite


@triton.jit
def _log_add(left: Tile, right: Tile) -> Tile:
    larger = tl.where(left > right, left, right)
    return larger + tl.log(1 + tl.exp(tl.where(left > right, right, left) - finite(larger)))


@triton.jit
def _distance(x: Pointer, terms: Pointer, size: Tile, widest: int, plane: int, TERMS: tl.constexpr) -> Tile:
    """One Gaussian's squared Mahalanobis distance over `size` dims. Bands with fewer than `widest` stop early."""
    distance = tl.full(x.shape, 0, terms.dtype.element_ty)
    for dim in range(widest):
        own, inside = terms + dim * TERMS * plane, dim < size
        deviation = tl.load(x + dim, inside, 0.0) - tl.load(own, inside, 0.0)
        if TERMS > 2:
            for other in range(dim):
                earlier = tl.load(x + other, inside, 0.0) - tl.load(terms + other * TERMS * plane, inside, 0.0)
                deviation -= tl.load(own + (2 + other) * plane, inside, 0.0) * earlier
        distance += deviation * deviation * tl.load(own + plane, inside, 0.0)
    return distance


@triton.jit
def emit(
    x: Pointer,
    weighting: Pointer,
    terms: Pointer,
    constants: Pointer,
    gains: Pointer,
    stream_starts: Pointer,
    band: Tile,
    plane: int,
    mixtures: int,
    dims: int,
    streams: int,
    bands: int,
    TERMS: tl.constexpr,
    EXPONENTS: tl.constexpr,
) -> tuple[Tile, Tile]:
    """Sum the streams' weighted log-likelihoods, or keep them apart if each has a band of its own.

    `weighting` is each stream's floor, offset and exponents. The results are under its first exponent and its last.
    """
    aligning = tl.full(x.shape, 0, terms.dtype.element_ty)
    measured = aligning
    for turn in range(streams // bands):
        stream = turn + band
        first = tl.load(stream_starts + stream)
        size = tl.load(stream_starts + stream + 1) - first
        widest = tl.max(size)
        likelihood = tl.full(x.shape, -INF, aligning.dtype)
        for mixture in range(mixtures):
            own = terms + (mixture * dims + first) * TERMS * plane
            density = tl.load(constants + (mixture * streams + stream) * plane)
            density -= _distance(x + first, own, size, widest, plane, TERMS) * 0.5
            likelihood = density if mixture == 0 else _log_add(likelihood, density)
        weights = weighting + stream * (2 + EXPONENTS)
        floor, offset = tl.load(weights), tl.load(weights + 1)
        # Eq. 6 takes a plain mean of the bands, so each is scaled by their number.
        evidence = (tl.where(floor > likelihood, floor, likelihood) + offset) * (
            tl.load(gains + stream * plane) * bands
        )
        aligning += evidence * tl.load(weights + 2)
        measured += evidence * tl.load(weights + 1 + EXPONENTS)
    return aligning, measured
