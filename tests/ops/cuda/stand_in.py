"""A GPU that is not there."""

from collections import Counter

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_map

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
# Each needs a tensor's values on the host, to return them or to know the size of its result.
READS = "item tolist __bool__ __int__ __float__ __index__ nonzero unique bincount nms masked_select"


def is_held(value):
    return getattr(value, "on_gpu", False)


def hold(tensor):
    tensor.on_gpu = True
    return tensor


class PretendGpu(TorchFunctionMode):
    """Computes on the CPU, but tracks which tensors a GPU would hold, and refuses what it would.

    It holds for one thread, and `counts` the waits of the host and the bytes that travel.
    """

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.device:
            return function(*args, **(kwargs or {}))
        name, leaves = function.__name__, tree_flatten((args, kwargs))[0]
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        held = [*map(is_held, tensors)]
        named = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        if function == Tensor.device.__get__:
            return GPU if held[0] else CPU
        if function in (Tensor.is_cpu.__get__, Tensor.is_cuda.__get__):
            return held[0] == (function == Tensor.is_cuda.__get__)
        assert not (name in ("numpy", "__array__") and held[0]), "numpy cannot read a GPU's tensor"
        if name in ("__getitem__", "__setitem__"):
            assert held[0] or not any(held), "a CPU tensor has a GPU's index or value"
            indices = args[1] if isinstance(args[1], tuple) else [args[1]]
            self.counts["waits"] += held[0] * sum(map(_makes_wait, indices))
        elif any(held) and name not in ("to", "new_tensor", "copy_"):
            assert all(h or not t.ndim for h, t in zip(held, tensors, strict=True)), name
        args, kwargs = tree_map(lambda v: CPU if type(v) is torch.device else v, (args, kwargs))
        result = function(*args, **(kwargs or {}))
        on_gpu = named[0].type == "cuda" if named else any(held) and name != "cpu"
        moved = name in ("to", "cpu") and on_gpu != held[0]
        if moved or (on_gpu and name in ("tensor", "as_tensor", "new_tensor")):
            self.counts.update(waits=1, bytes=result.nbytes)
            result = result.clone()
        self.counts["waits"] += any(held) and name in READS.split()
        for leaf in tree_flatten(result)[0]:
            if isinstance(leaf, Tensor):
                leaf.on_gpu = on_gpu
        return result


def _makes_wait(index):
    if isinstance(index, Tensor):
        return index.dtype == torch.bool or not is_held(index)
    return hasattr(index, "__len__")
