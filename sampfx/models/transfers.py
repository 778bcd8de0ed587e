"""Between the host's arrays and a device's tensors. Each copy makes the host wait for a GPU."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor


def upload(array: np.ndarray, like: Tensor) -> Tensor:
    """On a tensor's device: integers as int64, and all else as float32."""
    is_integer = array.dtype.kind in "iu"
    # They are all indices, which travel as half the bytes.
    dtype = (np.int64 if like.is_cpu else np.int32) if is_integer else np.float32
    tensor = torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(like.device)
    return tensor.long() if is_integer else tensor


def download(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Maps and grids come from a GPU as float16."""
    arrays = {}
    for name, tensor in tensors.items():
        if tensor.is_floating_point():
            tensor = tensor.half() if tensor.ndim > 3 and not tensor.is_cpu else tensor.float()
        arrays[name] = tensor.detach().cpu().numpy()
    return arrays
