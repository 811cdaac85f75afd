"""Running the Triton kernels where this machine can: on its GPU, or else on tensors that stay on the CPU."""

import os
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch.utils._pytree import tree_map_only

from sbhmm import placement
from sbhmm.functional import devices

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = torch.device("cuda" if torch.cuda.is_available() and not INTERPRETED else "cpu")


def triton_chosen():
    """A context in which tensors on `DEVICE` go to the Triton kernels."""
    if DEVICE.type == "cuda":
        assert devices.runs_triton(torch.empty(0, device=DEVICE), 1, 1)
        return nullcontext()
    return _interpreting()


@contextmanager
def _interpreting():
    with patch.object(devices, "runs_triton", lambda *_: True), patch.object(placement, "free_bytes", lambda _: 2**30):
        yield


def moved(values, device=DEVICE):
    return tree_map_only(torch.Tensor, lambda each: each.to(device), values)


def on_triton(function, *arguments, **options):
    """`function`'s results by the Triton kernels, from and to tensors on the CPU."""
    with triton_chosen():
        return moved(function(*moved(arguments), **moved(options)), "cpu")
