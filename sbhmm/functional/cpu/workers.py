"""Kernels share their work on torch's own threads, through `torch_parallel_for` of its stable C interface.

Those threads spin for a while after each of torch's operations, so they start at once, and threads of our own would
have to fight them for the cores. Numba's `parallel=True` would ignore `torch.set_num_threads`.
"""

import ctypes
import os
import sys
from typing import Any

import llvmlite.binding
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sbhmm.functional.cpu.runtime import inlined

# Roughly the vector operations that one core does in the time it takes to wake another.
_WORK_PER_THREAD = 40_000
_PARALLEL_FOR = ctypes.CDLL("torch_cpu" if sys.platform == "win32" else torch._C.__file__).torch_parallel_for
llvmlite.binding.add_symbol("torch_parallel_for", ctypes.cast(_PARALLEL_FOR, ctypes.c_void_p).value)
_IMPORTER = os.getpid()


def worker_count(jobs: int, work: int) -> int:
    """How many threads pay for `jobs` independent jobs that take `work` vector operations in all."""
    # A forked process would wait for ever for OpenMP's threads, which it doesn't inherit.
    if work < 2 * _WORK_PER_THREAD or os.getpid() != _IMPORTER:
        return 1
    return max(1, min(torch.get_num_threads(), jobs, work // _WORK_PER_THREAD))


@inlined
def is_own(job: int, jobs: int, worker: int, workers: int) -> bool:
    """Jobs are dealt in short runs, so that shares are even and seldom write to the same line of the cache."""
    return workers == 1 or job // max(jobs // (32 * workers), 1) % workers == worker


@intrinsic
def on_threads(typing: Any, function: types.Dispatcher, workers: types.Integer, arguments: types.BaseTuple) -> Any:
    """Call `function(worker, workers, *arguments)` for each of the workers at once. Only memory can fail them."""
    called = typing.resolve_function_type(function, (types.intp, types.intp, *arguments), {})

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> None:
        compiled, index = function.dispatcher.overloads[called.args], context.get_value_type(types.intp)
        context.add_linking_libs([compiled.library])
        shared = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, [*values[1:], index(0)]))

        name = builder.module.get_unique_name("on_thread")
        body = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), [index, index, shared.type]), name)
        body.linkage, inner = "internal", ir.IRBuilder(body.append_basic_block())
        first, last, given = body.args
        count, packed = (inner.load(cgutils.gep_inbounds(inner, given, 0, field)) for field in (0, 1))
        with cgutils.for_range_slice(inner, first, last, index(1)) as (worker, _):
            own = [worker, count, *cgutils.unpack_tuple(inner, packed, len(arguments))]
            status, _ = context.call_internal_no_propagate(inner, compiled.fndesc, called, own)
            with inner.if_then(status.is_error, likely=False):
                inner.store_atomic(index(1), cgutils.gep_inbounds(inner, given, 0, 2), "monotonic", 8)
        inner.ret_void()

        start = ir.FunctionType(ir.IntType(32), [index, index, index, body.type, shared.type])
        launch = cgutils.get_or_insert_function(builder.module, start, "torch_parallel_for")
        code = builder.call(launch, [index(0), values[1], index(1), body, shared])
        failed = builder.or_(builder.zext(code, index), builder.load(cgutils.gep_inbounds(builder, shared, 0, 2)))
        with builder.if_then(cgutils.is_true(builder, failed), likely=False):
            context.call_conv.return_user_exc(builder, MemoryError, ("a kernel's thread ran out of memory",))

    return types.none(function, types.intp, arguments), emit
