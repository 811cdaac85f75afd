"""How kernels are compiled, cached and fed."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()


class _RolledLower(Lower):
    """A tile is an unrolled loop already. LLVM would unroll each loop eight times more, which slows short ones."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class _RolledLowering(NativeLowering):
    _name, lowering_class = "sbhmm_lowering", _RolledLower


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(_RolledLowering if each is NativeLowering else each, job) for each, job in pipeline.passes]
        pipeline.finalize()
        return [pipeline]


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Compiler}


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that releases the GIL, and keep its machine code on disk."""
    # Numba's cache watches only the kernel's own file, so the name answers for the files that it inlines.
    function.__qualname__ += f"_{_SOURCE_DIGEST[:12]}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled.enable_caching()
    return compiled


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.contiguous().numpy(force=True)


def aligned_array(*shape: int, dtype: torch.dtype) -> np.ndarray:
    """Zeros from torch, which aligns them to cache lines where numpy doesn't."""
    return torch.zeros(shape, dtype=dtype, device="cpu").numpy()
