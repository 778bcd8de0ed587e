"""Connect an mmdet detector and its test pipeline to a `Tiler`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from mmdet.registry import MODELS, TRANSFORMS
from mmengine.dataset import Compose, pseudo_collate
from mmengine.structures import InstanceData

from sampfx.errors import InputError
from sampfx.inference.detections import Detections
from sampfx.inference.tiling import Tiler, check_scale
from sampfx.models.instances import as_detections, as_instances
from sampfx.models.wrappers.base import DetectorWrapper

TestStep = Callable[[dict], list]


@MODELS.register_module()
class TiledDetector(DetectorWrapper):
    """Validates and tests tile by tile. It trains and saves as its detector does.

    The data set's test pipeline must load and pack the photograph without resizing it.

    Args:
        tiling: The arguments of `PipelineTiler`.
    """

    IS_OUTERMOST = True

    def __init__(self, detector: str | dict, tiling: dict, **fields: Any) -> None:
        super().__init__(detector, **fields)
        self.tiler = PipelineTiler(**tiling)

    def test_step(self, data: dict) -> list:
        for pixels, sample in zip(data["inputs"], data["data_samples"], strict=True):
            if tuple(pixels.shape[1:]) != tuple(sample.ori_shape[:2]):
                raise InputError("TiledDetector resizes each tile: take Resize out of the data set")
            image = pixels.permute(1, 2, 0).cpu().numpy()
            sample.pred_instances = self.tiler.predict(self.detector.test_step, image)
        return data["data_samples"]

    val_step = test_step


class PipelineTiler:
    """A `Tiler` whose tiles go through a test pipeline.

    Args:
        pipeline: The detector's ordinary one. Its `Resize` enlarges each tile as it would a
            photograph.
        scale: Enlarge each tile by this factor instead.
        settings: Those of the `Tiler`.
    """

    def __init__(
        self, pipeline: Sequence[dict], scale: float | None = None, **settings: Any
    ) -> None:
        self.tiler, steps = Tiler(**settings), steps_for_arrays(pipeline)
        self.whole_pipeline = Compose([TRANSFORMS.build(step) for step in steps])
        check_scale(scale)
        steps = steps if scale is None else scaled_steps(steps, scale)
        self.tile_pipeline = Compose([TRANSFORMS.build(step) for step in steps])

    def predict(self, test_step: TestStep, image: np.ndarray) -> InstanceData:
        """The merged `pred_instances`, on the CPU, of an (H, W, 3) BGR image."""
        pipelines = self.tile_pipeline, self.whole_pipeline
        return as_instances(self.tiler(image, *(partial(_detect, test_step, p) for p in pipelines)))


def steps_for_arrays(pipeline: Sequence[dict]) -> list[dict]:
    """A test pipeline's steps, for an image that is decoded already and has no annotations."""
    to_float32 = any(step.get("to_float32", False) for step in pipeline)
    loaders = ("LoadImageFromFile", "LoadImageFromNDArray", "LoadAnnotations", "LoadObjects")
    rest = [step for step in pipeline if step_name(step) not in loaders]
    return [{"type": "mmdet.LoadImageFromNDArray", "to_float32": to_float32}, *rest]


def scaled_steps(steps: Sequence[dict], scale: float) -> list[dict]:
    """Such steps, enlarging an image by a factor rather than to the model's size."""
    resize = {"type": "Resize", "scale_factor": float(scale), "keep_ratio": True}
    return [steps[0], resize, *(s for s in steps[1:] if "Resize" not in step_name(s))]


def step_name(step: dict) -> str:
    return getattr(step["type"], "__name__", step["type"]).rpartition(".")[2]


def _detect(
    test_step: TestStep, pipeline: Compose, images: Sequence[np.ndarray]
) -> list[Detections]:
    samples = test_step(pseudo_collate([pipeline({"img": image}) for image in images]))
    return [as_detections(sample.pred_instances, *images[0].shape[:2]) for sample in samples]
