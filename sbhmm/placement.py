"""Which tensors live where. Lengths, graphs and speakers' numbers stay on the host, and real values go to the device.

The host can then plan each batch without waiting for the one before.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

# No batch that is sized for a CPU's caches takes more memory than this. Past so many of them, a GPU gains nothing.
_CPU_BATCH_BYTES, _MOST_CPU_BATCHES = 2**29, 64


def sent(values: Tensor, device: torch.device) -> Tensor:
    """On `device`, without waiting for the work that is queued there."""
    return values.to(device, non_blocking=device.type == "cuda")


def constant(values: Sequence[float] | Tensor, like: Tensor) -> Tensor:
    """Values from the host, in another tensor's dtype and on its device."""
    return sent(torch.as_tensor(values, dtype=like.dtype), like.device)


def may_have_any(flags: Tensor) -> bool:
    """Whether work that only some flags call for must be done. Asking a GPU would cost more than doing it."""
    return not flags.is_cpu or bool(flags.any())


def free_bytes(device: torch.device) -> int:
    """A CUDA device's free memory, counting what torch holds for reuse."""
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


def batch_scale(device: torch.device) -> int:
    """How many of a CPU's batches make one on this device."""
    return min(max(free_bytes(device) // _CPU_BATCH_BYTES, 1), _MOST_CPU_BATCHES) if device.type == "cuda" else 1
