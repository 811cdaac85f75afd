"""How kernels are compiled, fed and launched."""

from collections.abc import Callable
from typing import Any

import torch
import triton

WARP = 32
_MOST_WARPS = 16


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function once for all values of its integers. Triton would again for 1 and for multiples of 16."""
    integers = [name for name, kind in function.__annotations__.items() if kind is int]
    return triton.jit(function, do_not_specialize=integers)


def launch(function: Any, programs: int, *arguments: Any, **constants: Any) -> None:
    """Queue a kernel on its first argument's device, which need not be the current one."""
    if programs:
        with torch.cuda.device_of(arguments[0]):
            function[(programs,)](*arguments, **constants)


def launch_tiles(function: Any, shape: tuple[int, int, int], *arguments: Any, **constants: Any) -> None:
    """Cover `(items, bands, states)` with a thread for each score. The kernel takes those sizes after `arguments`."""
    bands, states = map(triton.next_power_of_2, shape[1:])
    # A program of one warp exchanges scores by shuffles, and never waits at a barrier.
    items, warps = triton.cdiv(WARP, bands * states), min(triton.cdiv(bands * states, WARP), _MOST_WARPS)
    tile = {"ITEMS": items, "BANDS": bands, "STATES": states, "num_warps": warps}
    launch(function, triton.cdiv(shape[0], items), *arguments, *shape, **tile, **constants)
