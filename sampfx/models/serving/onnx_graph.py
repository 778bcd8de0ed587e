"""Write an `AttentionMask`'s network as ONNX graphs, for any image, budget and prompts."""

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
from sampfx.inference.backends.manifest import MAP_PREFIX
from sampfx.inference.prompts.queries import Query
from sampfx.inference.settings import Budget
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.serving.prompting import box_outputs, sam_decoder, takes_prompts

OPSET = 17
# torch 2.9 made `torch.export` the default. Tracing takes seconds where that takes minutes.
_TRACING: dict[str, Any] = {"dynamo": False} if torch.__version__ >= "2.5" else {}


class Network(nn.Module):
    """From one (H, W, 3) RGB uint8 image and a `Budget` as a tensor to the fields of `Outputs`.

    A model that takes prompts also gives its backbone's maps. It is switched to float32.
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
        tensors = self.model.outputs(encoding, self.model.decode(encoding, spent), spent.outlines)
        maps = encoding.stages if takes_prompts(self.model) else ()
        return tensors | {f"{MAP_PREFIX}{n}": item for n, item in enumerate(maps)}

    def normalised(self, image: Tensor) -> Tensor:
        """As the data preprocessor, whose sizes a trace would take for constants."""
        order, mean, std, step, value = self.normalisation.values()
        pixels = image.float() if order == "RGB" else image.float().flip(2)
        pixels = ((pixels - torch.tensor(mean)) / torch.tensor(std)).permute(2, 0, 1)[None]
        below, right = ((step - side % step) % step for side in pixels.shape[2:])
        return F.pad(pixels, (0, right, 0, below), value=value)


class PromptNetwork(nn.Module):
    """From the arrays that `example` names, and then the backbone's maps, to masks.

    It is SAM's decoder where the model has that, and otherwise the neck and the window head.
    """

    def __init__(self, model: AttentionMask) -> None:
        super().__init__()
        self.model, self.decoder = model, sam_decoder(model, torch.device("cpu"), torch.float32)

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        if self.decoder is not None:
            logits, scores = self.decoder.answer(self.decoder.layers(inputs[5:]), *inputs[:5])
            return {"logits": logits, "scores": scores}
        pyramid = self.model.neck(inputs[1:])
        return box_outputs(self.model, pyramid, self.model.sharpened(pyramid), inputs[0])

    def example(self, outputs: dict[str, Tensor], count: int) -> dict[str, Tensor]:
        """The inputs for so many boxes, in the image for which a `Network` gave these outputs."""
        maps = {name: item for name, item in outputs.items() if name.startswith(MAP_PREFIX)}
        boxes = np.add([20, 30, 120, 170], 16 * np.arange(count)[:, None], dtype=np.float32)
        if self.decoder is None:
            return {"boxes": torch.from_numpy(boxes)} | maps
        rows, columns = maps[f"{MAP_PREFIX}2"].shape[2:]
        points, kinds = boxes.reshape(-1, 2, 2)[:, [0, 1, 1][:count]], np.arange(count)
        (arrays,) = Query.of(points, kinds, (rows, columns), None).chunks(count * rows * columns)
        return {name: torch.from_numpy(item) for name, item in arrays.items()} | maps


def trace(network: nn.Module, inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> bytes:
    """The ONNX model, whose outputs are named after these. What the inputs skip is left out."""
    file = io.BytesIO()
    axes = {
        name: {axis: f"{name}_{axis}" for axis in range(item.ndim) if not _is_fixed(name, axis)}
        for name, item in (inputs | outputs).items()
    }
    with torch.no_grad(), _further_operators(), warnings.catch_warnings():
        # They are about every condition on a shape. `sampfx deploy` tries the graph instead.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            **_TRACING,
        )
    return file.getvalue()


def _is_fixed(name: str, axis: int) -> bool:
    """Whether an input has one length along an axis, as its channels have."""
    if name.startswith(MAP_PREFIX):
        return axis < 2
    return axis == {"image": 2, "budget": 0, "boxes": 1, "points": 2, "places": 1}.get(name)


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
