"""Each frame's density under its own utterance's Gaussians, one Gaussian to a lane."""

import numpy as np
from torch import Tensor

from sbhmm.functional.cpu.emissions import FRAMES, gaussian, in_groups
from sbhmm.functional.cpu.lanes import filled, keep_alive, register_width, vectors
from sbhmm.functional.cpu.packing import Layout, fill_block, layout_for, starts_of_streams
from sbhmm.functional.cpu.runtime import as_array, inlined, kernel
from sbhmm.functional.cpu.tiles import lane_starts, put_column, zero_tile
from sbhmm.functional.cpu.workers import is_own, on_threads, worker_count


@inlined
def _fill_share(
    worker: int,
    workers: int,
    features: np.ndarray,
    lengths: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    stream_starts: np.ndarray,
    layout: Layout,
    densities: np.ndarray,
) -> None:
    """`densities` is `(streams, frames, blocks, lanes)`."""
    (streams, _, blocks, width), (rows, count, dims) = densities.shape, means.shape
    groups = np.empty((-(-lengths.max() // FRAMES), dims, FRAMES), features.dtype)
    terms, sums = np.empty((dims, 2, width), features.dtype), np.empty((streams, width), features.dtype)
    x, affine, constants = vectors(groups, layout.frames), vectors(terms, layout.lanes), vectors(sums, layout.lanes)
    results, like = vectors(densities, layout.lanes), zero_tile(constants[0], layout.group)
    ends = lengths.cumsum()
    for utterance, frames in enumerate(lengths):
        if not is_own(utterance, len(lengths), worker, workers):
            continue
        start, row = ends[utterance] - frames, min(utterance, rows - 1)
        in_groups(features, start, frames, groups)
        for group in range(-(-frames // FRAMES)):
            for dim in range(dims):
                x[group, dim] -= means[row, 0, dim]
        for block in range(blocks):
            own = lane_starts(layout.lanes, (row * count + block * width) * dims, dims, count - 1 - block * width)
            fill_block(means, variances, own, means[row, 0], stream_starts, layout, affine, constants)
            for stream in range(streams):
                low, high, constant = stream_starts[stream], stream_starts[stream + 1], filled(like, constants[stream])
                for frame in range(0, frames, FRAMES):
                    found = gaussian(x[frame // FRAMES], affine, constant, low, high, None)
                    put_column(results[stream, start + frame : start + frames], block, found)
    keep_alive((groups, terms, sums))


@kernel
def _fill_densities(workers: int, *arguments: object) -> None:
    on_threads(_fill_share, workers, arguments)


def stream_densities(
    features: Tensor, lengths: Tensor, means: Tensor, variances: Tensor, stream_sizes: tuple[int, ...]
) -> Tensor:
    inputs = map(as_array, (features, lengths, means, variances))
    (frames, dims), count, width = features.shape, means.shape[1], register_width(means.element_size())
    blocks = -(-count // width)
    densities = means.new_empty(len(stream_sizes), frames, blocks * width)
    if frames:
        workers, into = (
            worker_count(len(lengths), 2 * frames * dims * blocks),
            densities.numpy().reshape(-1, frames, blocks, width),
        )
        _fill_densities(workers, *inputs, starts_of_streams(stream_sizes), layout_for(width), into)
    return densities[..., :count]
