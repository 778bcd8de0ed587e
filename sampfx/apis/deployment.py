"""From a trained model to one ONNX file that a `Proposer` runs without torch."""

import base64
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import skimage.data
import torch
from torch import nn

from sampfx.apis.shipped_models import open_backend
from sampfx.errors import InputError
from sampfx.inference.backends.manifest import (
    MAP_PREFIX,
    METADATA_KEY,
    PROMPTS_KEY,
    Manifest,
    Resize,
)
from sampfx.inference.outputs import Outputs
from sampfx.inference.settings import TEST_DEFAULTS
from sampfx.io.atomic import atomic_file
from sampfx.io.digests import digest
from sampfx.io.images import PathLike
from sampfx.io.onnx_files import onnx_library, open_session, optimise, run_session
from sampfx.models.backbones.sam2 import SAM2Encoder
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.detectors.mask_refiner import MaskRefiner
from sampfx.models.detectors.superpixel_attention_mask import SuperpixelAttentionMask
from sampfx.models.device.transfers import download
from sampfx.models.serving.mmdet_model import AROUND_START, MmdetBackend, overridden
from sampfx.models.serving.onnx_graph import Network, PromptNetwork, trace
from sampfx.models.serving.prompting import takes_prompts
from sampfx.models.serving.viewer import step_name
from sampfx.ops.threads import thread_count
from sampfx.structures.frame import Frame

# The graph is traced on one size with the model's budget, and tried on another with less.
TRACED_SIZE, TRIED_SIZE = (264, 296), (300, 200)
# The model's so many best masks must be among the file's.
COMPARED = 40
# By precision: the most that three quarters of the scores may differ, and their masks' least IoU.
TOLERANCES = {"float32": (2e-3, 0.95), "int8": (0.05, 0.8)}
# By whether a graph is float32. A trace silently keeps what a module has made a Python number.
_CAUSES = {True: "a part of the model may depend on a size in Python", False: "try --float32"}


def deploy(
    model: PathLike,
    checkpoint: PathLike | None,
    out: Path,
    *,
    refine: bool = True,
    int8: bool = True,
    overwrite: bool = False,
) -> Manifest:
    """Write the file, but only once it has run and has agreed with the model.

    `model`, `checkpoint` and `refine` are `Proposer`'s.

    Args:
        int8: For the products of SAM's encoder, in ONNX Runtime's own operators. Without it, and
            with any other backbone, the graph is float32 and has only standard operators.
        overwrite: Replace a file of that name.
    """
    onnx = onnx_library("onnx")
    onnx_library("onnxruntime")
    _check_target(out, overwrite)
    backend = open_backend(model, checkpoint, "cpu", {} if refine else {"refine": False})
    if not isinstance(backend, MmdetBackend):
        raise InputError(f"{model} is deployed already")
    detector, resize = _deployable(backend.model), _resize(backend.steps)
    network = Network(detector)
    int8 = int8 and isinstance(network.encoder, SAM2Encoder)
    inputs = {"image": torch.tensor(_photo(TRACED_SIZE)), "budget": torch.tensor(detector.budget())}
    with torch.no_grad():
        pyramid = detector.extract_feat(network.normalised(inputs["image"]))
        outputs = network(inputs["image"], inputs["budget"].clamp(max=2))
    settings = detector.test_cfg.to_dict()
    manifest = Manifest(
        resize=resize,
        normalisation=network.normalisation,
        test_cfg={name: settings[name] for name in TEST_DEFAULTS},  # those that the host reads
        second_pass=detector.window_head.second_looks,
        fine_stride=pyramid.fine_stride,
        tiling=dict(backend.tiling),
        class_names=list(backend.class_names),
        precision="int8" if int8 else "float32",
        budget=detector.budget()._asdict(),
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        optimise(trace(network, inputs, outputs), file)
        if int8:
            # Before the rounding, which would hide a small fault of the trace.
            _check_graph(file.read_bytes(), network, replace(manifest, precision="float32"))
            _quantise(file, network.encoder.trunk.blocks)
        graph = onnx.load(file)
    del graph.graph.value_info[:]  # the shapes between nodes, which only slow the loading down
    metadata = {METADATA_KEY: manifest.to_json()}
    if takes_prompts(detector):
        metadata[PROMPTS_KEY] = base64.b64encode(_prompt_graph(network, outputs)).decode()
    onnx.helper.set_model_props(graph, metadata)
    content = graph.SerializeToString()
    _check_graph(content, network, manifest)
    _check_target(out, overwrite)  # it may have appeared meanwhile
    with atomic_file(out) as target:
        target.write(content)
    return manifest


def _check_target(out: Path, overwrite: bool) -> None:
    if out.suffix != ".onnx" or out.is_dir():
        raise InputError(f"{out}: the output must be a file whose name ends in .onnx")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists: --overwrite replaces it")


def _deployable(model: Any) -> AttentionMask:
    kind = type(model)
    if not isinstance(model, AttentionMask) or isinstance(model, MaskRefiner):
        raise InputError(f"only AttentionMask models can be deployed, not a {kind.__name__}")
    if own := overridden(model, *AROUND_START, "start"):
        raise InputError(f"{kind.__name__} has its own `{own[0]}`, which no graph can hold")
    if isinstance(model, SuperpixelAttentionMask) and model.test_cfg.refine:
        raise InputError(
            "this model refines on superpixels, which no graph can hold: "
            "--no-refine deploys its coarse masks"
        )
    return model


def _resize(steps: list[dict]) -> Resize:
    """A test pipeline must be no more than this."""
    unneeded = "LoadImageFromNDArray", "AddSuperpixels", "PackDetInputs"
    resize = Resize()
    for n, step in enumerate(step for step in steps if step_name(step) not in unneeded):
        usual = step.get("interpolation", "bilinear"), step.get("backend", "cv2")
        if n or step_name(step) != "Resize" or usual != ("bilinear", "cv2"):
            raise InputError(f"a deployed model can resize once, bilinearly; it cannot do {step}")
        given = {name: step[name] for name in ("scale", "scale_factor") if step.get(name)}
        pairs: Any = {name: np.broadcast_to(item, 2).tolist() for name, item in given.items()}
        resize = Resize(**pairs, keep_ratio=step.get("keep_ratio", False))
    return resize


def _photo(size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(skimage.data.astronaut(), size[::-1], interpolation=cv2.INTER_AREA)


@torch.no_grad()
def _prompt_graph(network: Network, outputs: dict[str, torch.Tensor]) -> bytes:
    """The graph for boxes and clicks, tried on another size and other prompts."""
    prompted = PromptNetwork(network.model).eval()
    inputs = prompted.example(outputs, 2)
    content = trace(prompted, inputs, prompted(*inputs.values()))
    budget = torch.tensor(network.model.budget()).clamp(max=2)
    inputs = prompted.example(network(torch.tensor(_photo(TRIED_SIZE)), budget), 3)
    wanted, found = download(prompted(*inputs.values())), _run(content, True, download(inputs))
    if found["logits"].shape != wanted["logits"].shape or not np.allclose(
        found["logits"], wanted["logits"], atol=0.05
    ):
        raise InputError(f"nothing was written, as the graph for prompts differs: {_CAUSES[True]}")
    return content


def _run(content: bytes, is_float: bool, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    try:
        return run_session(open_session(content, "the graph", thread_count(), is_float), **inputs)
    except MemoryError:
        raise
    except Exception as error:  # ONNX Runtime's have no base class of their own
        cause, reason = _CAUSES[is_float], str(error).splitlines()[0]
        raise InputError(f"nothing was written, as the graph fails: {cause} ({reason})") from None


def _check_graph(content: bytes, network: Network, manifest: Manifest) -> None:
    """Run a graph as a `Proposer` would, on another size and budget than it was traced with."""
    is_float = manifest.precision == "float32"
    image, budget = _photo(TRIED_SIZE), -(-np.array(network.model.budget(), np.int64) // 3)
    with torch.no_grad():
        wanted = download(network(torch.from_numpy(image), torch.from_numpy(budget)))
    found = _run(content, is_float, {"image": image, "budget": budget})
    fits = all(found[name].shape == item.shape for name, item in wanted.items())
    names = [name for name in wanted if not name.startswith(MAP_PREFIX)]
    wanted, found = ({name: arrays[name] for name in names} for arrays in (wanted, found))
    if not fits or not _agree(wanted, found, manifest):
        cause = _CAUSES[is_float]
        raise InputError(f"nothing was written, as the graph differs from the model: {cause}")


def _agree(wanted: Mapping, found: Mapping, manifest: Manifest) -> bool:
    """Regardless of order, since rounding swaps windows of nearly one score."""
    frame = Frame.of({"img_shape": TRIED_SIZE, "ori_shape": TRIED_SIZE})
    # Suppression would turn such a swap into a mask that only one side has.
    settings = manifest.test_cfg | {"nms": None}
    ours, theirs = (
        Outputs.of_batch(arrays, manifest.fine_stride)[0]
        .candidates(frame, settings)
        .best(TRIED_SIZE, wanted["scores"].size)
        for arrays in (wanted, found)
    )
    max_error, min_iou = TOLERANCES[manifest.precision]
    errors = np.abs(np.sort(wanted["scores"]) - np.sort(found["scores"]))
    same_class = ours.labels is None or ours.labels[:COMPARED, None] == theirs.labels
    ious = (ours.compact[:COMPARED].iou(theirs.compact) * same_class).max(1, initial=0)
    return np.mean(errors <= max_error) >= 0.75 and np.sum(ious >= min_iou) >= 0.75 * len(ious)


def _quantise(file: Path, part: nn.Module) -> None:
    """A part's linear layers, to 7 bits, since sums of 8 overflow on processors without VNNI."""
    onnx, tools = onnx_library("onnx"), onnx_library("onnxruntime.quantization")
    graph = onnx.load(file)
    # Found by their values, since the names of nodes are the exporter's own affair.
    layers = (layer for layer in part.modules() if isinstance(layer, nn.Linear))
    values = {digest(layer.weight.numpy().T.tobytes()) for layer in layers}
    weights = {item.name for item in graph.graph.initializer if digest(item.raw_data) in values}
    products = [
        node.name
        for node in graph.graph.node
        if node.op_type == "MatMul" and node.input[1] in weights
    ]
    if not products:  # which the quantiser would take for all of them
        raise InputError("the graph has none of the encoder's products: try --float32")
    tools.quant_utils.add_pre_process_metadata(graph)  # which `optimise` has done
    tools.quantize_dynamic(
        graph, file, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=products
    )
    optimise(file.read_bytes(), file, fuse=True)
