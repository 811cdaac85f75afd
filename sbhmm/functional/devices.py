"""What a device can do. Where it can't run the Triton kernels, its tensors go to the CPU kernels and back."""

import warnings
from functools import cache

import torch
from torch import Tensor

# A program keeps an item's score for every band and state in registers, with both padded to powers of two.
_MOST_SCORES = 4096


def runs_triton(values: Tensor, bands: int, states: int) -> bool:
    return values.is_cuda and _padded(bands) * _padded(states) <= _MOST_SCORES and _triton_works(values.device)


def _padded(size: int) -> int:
    return 1 << (size - 1).bit_length()


@cache
def _triton_works(device: torch.device) -> bool:
    try:
        if torch.cuda.get_device_capability(device) < (8, 0):
            raise RuntimeError("it needs compute capability 8.0")
        from triton.runtime import driver

        # This builds Triton's link to the driver, which takes a C compiler.
        driver.active.get_current_target()
    except Exception as error:
        warnings.warn(f"Triton can't run on {device}, so the recursions will use the CPU: {error}", stacklevel=1)
        return False
    return True


def may_want_gradients(*inputs: Tensor | None) -> bool:
    """In a compiled graph or under `torch.vmap` the tensors don't say, and Numba couldn't read them anyway."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return True
    return torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in inputs)


def widest_float(device: torch.device) -> torch.dtype:
    """Apple's GPUs have no float64."""
    return torch.float32 if device.type == "mps" else torch.float64


def _cpu_rounds_products() -> bool:
    if torch.compiler.is_compiling():  # The compiler can't read the setting.
        return False
    return torch.backends.mkldnn.matmul.fp32_precision in ("tf32", "bf16")  # type: ignore[attr-defined]


def exact_matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` to the full precision of their dtype, under autocast and TF32 too."""
    # TF32 has only a global switch, which is the user's and is shared by threads. It never touches float64.
    if left.is_cuda or (left.is_cpu and _cpu_rounds_products()):
        return (left.double() @ right.double()).to(left.dtype)
    if left.is_meta or not torch.is_autocast_enabled(left.device.type):
        return left @ right
    with torch.autocast(left.device.type, enabled=False):
        return left @ right
