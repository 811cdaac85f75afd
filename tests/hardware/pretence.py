"""A stand-in for a GPU. Its tensors are the CPU's, but they say otherwise, and mixing the two is refused as CUDA does.

It finds a tensor left on the wrong device, and each copy to the host. It says nothing of speed or of CUDA's rounding.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from weakref import WeakSet

import lightning
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from sbhmm import placement
from sbhmm.functional import devices

GPU = torch.device("cuda", 0)
# It outlasts a pretence, as cached tensors do.
_STORAGES = WeakSet()

# These take indices from the host, or move values themselves.
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_MIXING = {"copy_", "expand_as", "view_as", "_has_compatible_shallow_copy_type", "__set__"}
# The kernels take their lengths and merges from either.
_MIXING |= {"recursion.default", "recursion_backward.default"}
_READING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__contains__", "equal"}
# The host must learn the size of their results.
_SIZING = {"nonzero", "unique", "unique_consecutive", "bincount", "masked_select"}


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = []

    def holds(self, tensor):
        return not tensor.is_sparse and tensor.untyped_storage() in _STORAGES

    def placed(self, results):
        for each in tree_leaves(results):
            if isinstance(each, Tensor):
                _STORAGES.add(each.untyped_storage())
        return results

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        if name == "__get__":
            return self.attribute(function, *args)
        if name == "_parse_to" and tensors and self.holds(tensors[0]):
            return function(GPU, tensors[0].dtype)
        if name in ("to", "cpu"):
            return self.moved(*args, "cpu") if name == "cpu" else self.moved(*args, **kwargs)
        if kwargs.get("device") is not None:
            wanted, kwargs["device"] = torch.device(kwargs["device"]), "cpu"
            result = function(*args, **kwargs)
            return self.placed(result) if wanted.type == "cuda" else result
        if not any(map(self.holds, tensors)):
            return function(*args, **kwargs)
        self.check(name, args, kwargs, tensors)
        result = function(*args, **kwargs)
        return result if name == "copy_" else self.placed(result)

    def check(self, name, args, kwargs, tensors):
        assert name != "__array__"
        assert name != "numpy" or kwargs.get("force"), "numpy() of a tensor on the GPU"
        indices = [each for each in tree_leaves(args[1:2]) if isinstance(each, Tensor)] if name in _INDEXING else []
        masked = any(self.holds(each) and each.dtype == torch.bool for each in indices)
        unsized = name == "repeat_interleave" and self.holds(tensors[-1]) and "output_size" not in kwargs
        if masked or name in _READING | _SIZING | {"numpy"} or (unsized and not isinstance(args[-1], int)):
            self.waits.append(name)
        others = [each for each in tensors if not any(each is index for index in indices)]
        if name not in _MIXING and any(each.ndim and not self.holds(each) for each in others):
            raise RuntimeError(f"{name} has tensors on the host and on the GPU")

    def attribute(self, getter, tensor):
        name, value = getattr(getter.__self__, "__name__", ""), getter(tensor)
        if not self.holds(tensor):
            return value
        return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(name, self.placed(value))

    def moved(self, tensor, *args, **kwargs):
        if args and isinstance(args[0], Tensor):
            there, dtype = self.holds(args[0]), args[0].dtype
        else:
            kwargs.pop("copy", None)
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            there = self.holds(tensor) if device is None else device.type == "cuda"
        if self.holds(tensor) and not there:
            self.waits.append("to")
        result = tensor.to(dtype or tensor.dtype, copy=there != self.holds(tensor))
        return self.placed(result) if there else result


@contextmanager
def pretend_gpu():
    """With no Triton, and with room for batches of twice a CPU's."""
    trainer = lightning.Trainer
    with ExitStack() as stack:
        for target, name, value in (
            (devices, "_triton_works", lambda _: False),
            (placement, "free_bytes", lambda _: 2**30),
            (lightning, "Trainer", lambda **options: trainer(**options | {"accelerator": "cpu", "devices": 1})),
            (SingleDeviceStrategy, "model_to_device", lambda _: None),
        ):
            stack.enter_context(patch.object(target, name, value))
        yield stack.enter_context(PretendGpu())
