"""From a trained model to one ONNX file that a `Proposer` runs without torch."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from sampfx.apis.backends import open_backend
from sampfx.apis.backends.mmdet_model import AROUND_START, MmdetBackend, overridden
from sampfx.errors import InputError
from sampfx.inference.manifest import METADATA_KEY, Manifest, Resize
from sampfx.inference.settings import Budget
from sampfx.io.atomic import atomic_file
from sampfx.io.images import PathLike
from sampfx.io.onnx_files import onnx_library, open_session, optimise, run_session
from sampfx.models.backbones.sam2 import SAM2Encoder
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.detectors.mask_refiner import MaskRefiner
from sampfx.models.detectors.superpixel_attention_mask import SuperpixelAttentionMask
from sampfx.models.onnx_graph import Network, trace
from sampfx.models.wrappers.tiled import step_name

logger = logging.getLogger(__name__)

# The graph is traced with the model's budget on one size, and tried with another on another.
TRACED_SIZE, TRIED_SIZE, TRIED_BUDGET = (264, 296), (200, 140), Budget(12, 31, 5, 3, 1, 7, 4)
TOLERANCE = 2e-3  # of a score


def deploy(
    model: PathLike,
    checkpoint: PathLike | None,
    out: Path,
    *,
    refine: bool = True,
    int8: bool = True,
    overwrite: bool = False,
) -> Manifest:
    """Write the file, whole or not at all. `model`, `checkpoint` and `refine` are `Proposer`'s.

    Args:
        int8: For the products of SAM's encoder, in ONNX Runtime's own operators. Without it, and
            with any other backbone, the graph is float32 and has only standard operators.
        overwrite: Also replace a file that this function did not write.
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
    with torch.no_grad():
        pyramid = detector.extract_feat(network.normalised(torch.tensor(_pattern(TRACED_SIZE))))
    manifest = Manifest(
        resize=resize,
        normalisation=network.normalisation,
        test_cfg=detector.test_cfg.to_dict(),
        second_pass=detector.window_head.second_looks,
        fine_stride=pyramid.fine_stride,
        tiling=dict(backend.tiling),
        tiles_large=backend.tiles_large,
        class_names=list(backend.class_names),
        precision="int8" if int8 else "float32",
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        optimise(trace(network, _pattern(TRACED_SIZE), detector.budget()), file)
        _check_graph(file, network, Budget._make(map(min, TRIED_BUDGET, detector.budget())))
        if int8:
            _quantise(file)
        graph = onnx.load(file)
    del graph.graph.value_info[:]  # the shapes between nodes, which only slow the loading down
    onnx.helper.set_model_props(graph, {METADATA_KEY: manifest.to_json()})
    with atomic_file(out) as target:
        target.write(graph.SerializeToString())
    return manifest


def _check_target(out: Path, overwrite: bool) -> None:
    if out.suffix != ".onnx" or out.is_dir():
        raise InputError(f"{out}: the output must be a file whose name ends in .onnx")
    if out.exists() and not overwrite:
        try:
            fields = onnx_library("onnx").load(out, load_external_data=False).metadata_props
        except onnx_library("google.protobuf.message").DecodeError:
            fields = []
        if not any(field.key == METADATA_KEY for field in fields):
            raise InputError(f"{out} was not written by `sampfx deploy`: --overwrite replaces it")


def _deployable(model: Any) -> AttentionMask:
    kind = type(model)
    if not isinstance(model, AttentionMask) or isinstance(model, MaskRefiner):
        raise InputError(f"only AttentionMask models can be deployed, not a {kind.__name__}")
    if own := overridden(model, *AROUND_START, "start", "_finish"):
        raise InputError(f"{kind.__name__} has its own `{own[0]}`, which no graph can hold")
    if isinstance(model, SuperpixelAttentionMask) and model.test_cfg.refine:
        if model.outline_head is None:
            raise InputError(
                "superpixels are this model's only refinement, and no graph can hold them: "
                "--no-refine deploys its coarse masks"
            )
        logger.warning("The superpixel stage is not in the graph: the outline head alone refines")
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


def _pattern(size: tuple[int, int]) -> np.ndarray:
    blots = np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8)
    return cv2.resize(blots, size[::-1], interpolation=cv2.INTER_CUBIC)


def _check_graph(file: Path, network: Network, budget: Budget) -> None:
    """A trace silently keeps whatever a module has turned into a Python number."""
    image, advice = _pattern(TRIED_SIZE), "a part of this model depends on a size in Python"
    with torch.no_grad():
        wanted = network(torch.from_numpy(image), torch.tensor(budget))
    session = open_session(file.read_bytes(), file, 1)
    try:
        found = run_session(session, image=image, budget=np.array(budget, np.int64))
    except Exception as error:
        raise InputError(f"the graph fails on another image: {advice} ({error})") from None
    fits = all(found[name].shape == tuple(item.shape) for name, item in wanted.items())
    # Sorted, since rounding may swap windows of nearly one score.
    scores = np.sort(found["scores"]), np.sort(wanted["scores"].numpy())
    if not fits or not np.quantile(np.abs(np.subtract(*scores)), 0.75) <= TOLERANCE:
        raise InputError(f"the graph differs from the model on another image: {advice}")


def _quantise(file: Path) -> None:
    """Weights of 7 bits, since sums of 8 overflow on processors without VNNI."""
    tools, graph = onnx_library("onnxruntime.quantization"), onnx_library("onnx").load(file)
    weights = {item.name for item in graph.graph.initializer}
    products = [
        node.name
        for node in graph.graph.node
        if node.op_type == "MatMul" and node.input[1] in weights
        if node.name.startswith("/backbone") and "/blocks." in node.name
    ]
    tools.quant_utils.add_pre_process_metadata(graph)  # which `optimise` has done
    tools.quantize_dynamic(
        graph, file, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=products
    )
    optimise(file.read_bytes(), file, fuse=True)
