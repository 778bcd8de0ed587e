"""Between the host's arrays and a device's tensors. A download makes the host wait for a GPU."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor


def upload(array: np.ndarray, like: Tensor, rough: bool = False) -> Tensor:
    """On a tensor's device: integers as int64, and all else as float32.

    Integers are indices, and go to a GPU as int32. `rough` values go as float16.
    """
    is_integer = array.dtype.kind in "iu"
    wide, narrow = ("int64", "int32") if is_integer else ("float32", "float16")
    sent = narrow if (is_integer or rough) and not like.is_cpu else wide
    tensor = torch.from_numpy(np.require(array, sent, ["C", "W"]))
    tensor = tensor.to(like.device, non_blocking=True)
    return tensor.long() if is_integer else tensor.float()


def download(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Maps and grids come from a GPU as float16."""
    arrays = {}
    for name, tensor in tensors.items():
        if tensor.is_floating_point():
            tensor = tensor.half() if tensor.ndim > 3 and not tensor.is_cpu else tensor.float()
        arrays[name] = tensor.detach().cpu().numpy()
    return arrays
