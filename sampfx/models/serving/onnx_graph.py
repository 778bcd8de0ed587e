"""Write an `AttentionMask`'s network as an ONNX graph, for any size of image and any budget."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.onnx import symbolic_helper

from sampfx.errors import InputError
from sampfx.inference.settings import Budget
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.detectors.attention_mask import AttentionMask

OPSET = 17
# torch 2.9 made `torch.export` the default. Tracing takes seconds where that takes minutes.
_TRACING: dict[str, Any] = {"dynamo": False} if torch.__version__ >= "2.5" else {}


class Network(nn.Module):
    """From one (H, W, 3) RGB uint8 image and a `Budget` as a tensor to the fields of `Outputs`.

    It switches the model to float32.
    """

    def __init__(self, model: AttentionMask) -> None:
        super().__init__()
        self.model, self.encoder, given = model, model.backbone, model.data_preprocessor
        model.mixed_precision = False
        if isinstance(model.backbone, FrozenBackbone):
            # As a submodule, it gives the graph's nodes their names.
            self.encoder, model.backbone.mixed_precision = model.backbone.network.float(), False
        self.normalisation = {
            "channels": "RGB" if given._channel_conversion else "BGR",
            "mean": given.mean.flatten().tolist() if given._enable_normalize else [0.0],
            "std": given.std.flatten().tolist() if given._enable_normalize else [1.0],
            "pad_size_divisor": given.pad_size_divisor,
            "pad_value": given.pad_value,
        }
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor, budget: Tensor) -> dict[str, Tensor]:
        counts: Any = budget.unbind() if torch.jit.is_tracing() else budget.tolist()
        encoding, spent = self.model.encode(self.normalised(image)), Budget._make(counts)
        return self.model.outputs(encoding, self.model.decode(encoding, spent), spent.outlines)

    def normalised(self, image: Tensor) -> Tensor:
        """As the data preprocessor, whose sizes a trace would take for constants."""
        order, mean, std, step, value = self.normalisation.values()
        pixels = image.float() if order == "RGB" else image.float().flip(2)
        pixels = ((pixels - torch.tensor(mean)) / torch.tensor(std)).permute(2, 0, 1)[None]
        below, right = ((step - side % step) % step for side in pixels.shape[2:])
        return F.pad(pixels, (0, right, 0, below), value=value)


def trace(network: Network, image: np.ndarray, budget: Budget) -> bytes:
    """The ONNX model. A part that this budget gives nothing is left out of it."""
    inputs, file = (torch.from_numpy(image), torch.tensor(budget)), io.BytesIO()
    with torch.no_grad(), _further_operators(), warnings.catch_warnings():
        # They are about every condition on a shape. `sampfx deploy` tries the graph instead.
        warnings.simplefilter("ignore")
        outputs = network(inputs[0], inputs[1].clamp(max=2))  # for their names and ranks
        axes = {
            name: {axis: f"{name}_{axis}" for axis in range(item.ndim)}
            for name, item in outputs.items()
        }
        torch.onnx.export(
            network,
            inputs,
            file,  # type: ignore[arg-type]
            input_names=["image", "budget"],
            output_names=list(outputs),
            dynamic_axes={"image": {0: "height", 1: "width"}, **axes},
            opset_version=OPSET,
            **_TRACING,
        )
    return file.getvalue()


@contextmanager
def _further_operators() -> Iterator[None]:
    """Those that the exporter lacks, or writes in a form that a later step cannot take."""
    operators: dict[str, Any] = {
        "aten::linear": _linear,
        "aten::mT": _transposed,
        "aten::unflatten": _unflatten,
    }
    for name, function in operators.items():
        torch.onnx.register_custom_op_symbolic(name, function, OPSET)
    try:
        yield
    except torch.onnx.errors.UnsupportedOperatorError as error:
        raise InputError(f"no graph can hold this model: {str(error).splitlines()[0]}") from None
    finally:
        for name in operators:
            torch.onnx.unregister_custom_op_symbolic(name, OPSET)


def _linear(graph: Any, tensor: Any, weight: Any, bias: Any) -> Any:
    """Not a `Gemm` with `transB`, whose weight older quantisers transpose once for each use."""
    product = graph.op("MatMul", tensor, graph.op("Transpose", weight, perm_i=[1, 0]))
    return product if bias.node().mustBeNone() else graph.op("Add", product, bias)


def _transposed(graph: Any, tensor: Any) -> Any:
    *axes, rows, columns = range(tensor.type().dim())
    return graph.op("Transpose", tensor, perm_i=[*axes, columns, rows])


@symbolic_helper.parse_args("v", "i", "v")
def _unflatten(graph: Any, tensor: Any, axis: int, sizes: Any) -> Any:
    after = [] if axis == -1 else [graph.op("Shape", tensor, start_i=axis + 1)]
    shape = graph.op("Concat", graph.op("Shape", tensor, end_i=axis), sizes, *after, axis_i=0)
    return graph.op("Reshape", tensor, shape)
