"""Running the Triton kernels where this machine can: on its GPU, or else on tensors that stay on the CPU."""

import os
from contextlib import nullcontext
from unittest.mock import patch

import torch
from torch.utils._pytree import tree_map_only

from sbhmm.functional import devices

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = torch.device("cuda" if torch.cuda.is_available() and not INTERPRETED else "cpu")


def triton_chosen():
    """A context in which tensors on `DEVICE` go to the Triton kernels."""
    if DEVICE.type == "cuda":
        assert devices.runs_triton(torch.empty(0, device=DEVICE), 1, 1)
        return nullcontext()
    return patch.multiple(devices, runs_triton=lambda *_: True, free_bytes=lambda _: 2**30)


def moved(values, device=DEVICE):
    return tree_map_only(torch.Tensor, lambda each: each.to(device), values)


def on_triton(function, *arguments, **options):
    """`function`'s results by the Triton kernels, from and to tensors on the CPU."""
    with triton_chosen():
        return moved(function(*moved(arguments), **moved(options)), "cpu")
