"""The trial kernel's emissions, for four frames at a time so that each load of a Gaussian serves them all.

Those frames are a last axis on the tile. `further` is how many frames each utterance has after the first of them,
and `plane` is speakers × states: the step from one of a Gaussian's terms to the next.
"""

import triton
import triton.language as tl

from sbhmm.functional.cuda.tiles import INF, Pointer, Tile, finite

FRAMES = tl.constexpr(4)


@triton.jit
def _by_frame(first: Pointer, stride: int, further: Tile) -> Tile:
    """A value at each frame. An utterance that ends repeats its last."""
    # Joining keeps a place's frames in one thread. Given one load of them all, Triton 3.6 would spread them out.
    even = tl.join(tl.load(first), tl.load(first + tl.minimum(further, 2) * stride))
    odd = tl.join(tl.load(first + tl.minimum(further, 1) * stride), tl.load(first + tl.minimum(further, 3) * stride))
    return tl.reshape(tl.join(even, odd), (first.shape[0], first.shape[1], first.shape[2], FRAMES))


@triton.jit
def _for_all_frames(values: Pointer) -> Tile:
    return tl.load(values)[:, :, :, None]


@triton.jit
def _log_add(left: Tile, right: Tile) -> Tile:
    larger = tl.where(left > right, left, right)
    return larger + tl.log(1 + tl.exp(tl.where(left > right, right, left) - finite(larger)))


@triton.jit
def _gaussian(
    x: Pointer, further: Tile, terms: Pointer, constant: Pointer, size: Tile, dims: int, plane: int, TERMS: tl.constexpr
) -> Tile:
    """One Gaussian's log-density over `size` dims, which may differ between bands."""
    distance = tl.full((x.shape[0], x.shape[1], x.shape[2], FRAMES), 0, x.dtype.element_ty)
    for step in range(tl.max(size)):
        dim = tl.minimum(step, size - 1) if x.shape[1] > 1 else step
        own = terms + dim * TERMS * plane
        deviation = _by_frame(x + dim, dims, further) - _for_all_frames(own)
        if TERMS > 2:
            for other in range(step):
                earlier = tl.minimum(other, dim)
                predictor = _by_frame(x + earlier, dims, further) - _for_all_frames(terms + earlier * TERMS * plane)
                deviation -= _for_all_frames(own + (2 + earlier) * plane) * predictor
        longer = distance + deviation * deviation * _for_all_frames(own + plane)
        distance = tl.where((step < size)[:, :, :, None], longer, distance) if x.shape[1] > 1 else longer
    return _for_all_frames(constant) - distance * 0.5


@triton.jit
def emit(
    x: Pointer,
    further: Tile,
    weighting: Pointer,
    weighting_stride: int,
    terms: Pointer,
    constants: Pointer,
    gains: Pointer,
    stream_starts: Pointer,
    plane: int,
    mixtures: int,
    dims: int,
    streams: int,
    band: Tile,
    bands: int,
    TERMS: tl.constexpr,
    EXPONENTS: tl.constexpr,
) -> tuple[Tile, Tile]:
    """Sum the streams' weighted log-likelihoods, or keep them apart if each has a band of its own.

    `weighting` is each stream's floor, offset and exponents. The results are under its first exponent and its last.
    """
    aligning = tl.full((x.shape[0], x.shape[1], x.shape[2], FRAMES), 0, x.dtype.element_ty)
    measured = aligning
    for turn in range(streams // bands):
        stream = turn + band
        first = tl.load(stream_starts + stream)
        size = tl.load(stream_starts + stream + 1) - first
        likelihood = tl.full(aligning.shape, -INF, aligning.dtype)
        for mixture in range(mixtures):
            own = terms + (mixture * dims + first) * TERMS * plane
            constant = constants + (mixture * streams + stream) * plane
            density = _gaussian(x + first, further, own, constant, size, dims, plane, TERMS)
            likelihood = density if mixture == 0 else _log_add(likelihood, density)
        weights = weighting + stream * (2 + EXPONENTS)
        floor, offset = _by_frame(weights, weighting_stride, further), _by_frame(weights + 1, weighting_stride, further)
        # Eq. 6 takes a plain mean of the bands, so each is scaled by their number.
        gain = _for_all_frames(gains + stream * plane) * bands
        evidence = (tl.where(floor > likelihood, floor, likelihood) + offset) * gain
        aligning += evidence * _by_frame(weights + 2, weighting_stride, further)
        measured += evidence * _by_frame(weights + 1 + EXPONENTS, weighting_stride, further)
    return aligning, measured


@triton.jit
def at_frame(values: Tile, index: int) -> Tile:
    return tl.sum(tl.where(tl.arange(0, FRAMES)[None, None, None, :] == index, values, 0.0), 3)
