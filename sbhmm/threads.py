"""Independent batches, one to a core."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import torch


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], device: torch.device
) -> Iterator[Result]:
    """`map` without gradients, on `torch.get_num_threads()` threads if the work is for the CPU.

    A batch's operations are too small and too many for torch to share each among the cores, so every thread gets
    batches of its own. Only a few items are drawn ahead of their results.
    """
    work, items, count = torch.no_grad()(work), iter(items), torch.get_num_threads()
    first = list(islice(items, 2))
    if device.type != "cpu" or count == 1 or len(first) < 2:
        yield from map(work, chain(first, items))
        return
    torch.set_num_threads(1)  # New threads start with the caller's setting.
    pool = ThreadPoolExecutor(count, "sbhmm-batch")
    try:
        yield from pool.map(work, chain(first, items), buffersize=2 * count)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(count)
