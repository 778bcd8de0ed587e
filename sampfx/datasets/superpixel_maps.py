"""The superpixels of a refined detector, chosen by its config field `superpixels`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TASK_UTILS, TRANSFORMS
from mmdet.structures import DetDataSample

from sampfx.datasets.lazy_masks import as_compact
from sampfx.errors import InputError
from sampfx.evaluation.outlines import join_masks
from sampfx.io.annotations.segmentations import join_instances
from sampfx.ops.superpixels.regions import connected_parts, resize_labels
from sampfx.structures.frame import Frame
from sampfx.superpixels.methods import check_settings, segment_stack
from sampfx.superpixels.scene import Scene

MADE_AHEAD = "superpixel_maps"


@TASK_UTILS.register_module()
class SuperpixelGenerator:
    """Computes a model's superpixels as it runs. `model.superpixels` holds the arguments.

    Args:
        method: The name of any method that `sampfx.superpixels.segment` takes.
        counts: The number of superpixels in each map. There is usually one map for each level.
        true_edges: Also cut the superpixels along the outline of every annotated object. This shows
            how good a model could be with perfect superpixels. It needs `LoadObjects` in the test
            pipeline too.
        params: The method's parameters. Each is one value, or a list with one for each count.
    """

    def __init__(
        self, method: str, counts: Sequence[int], true_edges: bool = False, **params: Any
    ) -> None:
        check_settings(method, counts, params)
        self.method = method
        self.counts = list(counts)
        self.true_edges = true_edges
        self.params = params

    def of_sample(self, image: np.ndarray, sample: DetDataSample) -> np.ndarray:
        """The maps that `AddSuperpixels` has made with the same settings, or else new ones."""
        settings, maps = sample.get(MADE_AHEAD, (None, None))
        if settings == vars(self) and maps.shape[1:] == image.shape[:2]:
            return maps
        metainfo = sample.metainfo
        if "masks" in sample.get("gt_instances", {}):
            metainfo["gt_masks"] = as_compact(sample.gt_instances.masks)
        return self(image, metainfo)

    def __call__(self, image: np.ndarray, metainfo: dict) -> np.ndarray:
        """Segment the image that the network sees, without its padding.

        Args:
            image: (H, W, 3) RGB, at any scale.
            metainfo: Of its data sample. Stored maps need `img_path` and the record of flips and
                resizing; true edges need `gt_masks`, a `CompactMasks` of the same view.

        Returns:
            (L, H, W) int32, each map connected labels from 0.
        """
        size = image.shape[0], image.shape[1]
        masks = metainfo.get("gt_masks")
        scene = Scene(
            image,
            path=metainfo.get("img_path"),
            truth=None if masks is None else lambda: resize_labels(join_instances(masks), size),
            align=partial(_follow_pipeline, metainfo=metainfo, size=size),
        )
        maps = segment_stack(scene, self.method, self.counts, **self.params)
        if not self.true_edges:
            return maps
        if masks is None:
            raise InputError("true_edges needs the ground truth: this image came without it")
        regions = resize_labels(join_masks(masks), size).astype(np.int64)
        return np.stack([connected_parts(regions * labels.size + labels) for labels in maps])


@TRANSFORMS.register_module()
class AddSuperpixels(BaseTransform):
    """Computes a model's superpixels in the data loader's workers.

    Put it at the very end of the pipeline, after `PackDetInputs`. Give it the same fields as
    `model.superpixels`. A model with other settings ignores the result, and computes its own.
    """

    def __init__(self, **superpixels: Any) -> None:
        self.generator = SuperpixelGenerator(**superpixels)

    def transform(self, results: dict) -> dict:
        if "inputs" not in results:
            raise InputError("AddSuperpixels must come after PackDetInputs")
        sample = results["data_samples"]
        rgb = at_working_size(results["inputs"].byte().numpy(), Frame.of(sample.metainfo))
        sample.set_field((vars(self.generator), self.generator.of_sample(rgb, sample)), MADE_AHEAD)
        return results


def at_working_size(planes: np.ndarray, frame: Frame) -> np.ndarray:
    """A pipeline's (3, H, W) BGR pixels as an RGB image of the frame's working size."""
    rgb = cv2.merge(list(np.ascontiguousarray(planes[::-1, : frame.input[0], : frame.input[1]])))
    # Cubic, because the pipeline's own enlargement has blurred the edges once already.
    return cv2.resize(rgb, frame.work[::-1], interpolation=cv2.INTER_CUBIC)


def _follow_pipeline(stored: np.ndarray, metainfo: dict, size: tuple[int, int]) -> np.ndarray:
    """Flip and resize a map of the photograph as the photograph was."""
    height, width = metainfo.get("ori_shape", stored.shape)[:2]
    # A map may have been made at another scale, but rounding apart not in another shape.
    if abs(stored.shape[0] * width - stored.shape[1] * height) > height + width:
        raise InputError(f"the map is {stored.shape}, which does not scale to {(height, width)}")
    if not _only_flipped_and_resized(metainfo, height, width):
        raise InputError(
            "stored maps follow one flip and one resize, but this image was also cropped, padded, "
            "warped or mixed: drop that transform, or use a method that computes its superpixels"
        )
    direction = metainfo.get("flip_direction") if metainfo.get("flip") else None
    axes = {None: (), "horizontal": (1,), "vertical": (0,), "diagonal": (0, 1)}[direction]
    return resize_labels(np.flip(stored, axes), size)


def _only_flipped_and_resized(metainfo: dict, height: int, width: int) -> bool:
    x_scale, y_scale = metainfo.get("scale_factor", (1, 1))[:2]
    scaled = height * y_scale, width * x_scale
    if np.abs(np.subtract(metainfo.get("img_shape", scaled)[:2], scaled)).max() > 1:
        return False
    if (matrix := metainfo.get("homography_matrix")) is None:
        return True
    direction = metainfo.get("flip_direction") if metainfo.get("flip") else None
    corners = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]])
    mirrored = [direction in ("horizontal", "diagonal"), direction in ("vertical", "diagonal")]
    expected = np.abs(corners[:, :2] - mirrored) * scaled[::-1]
    moved = corners * (width, height, 1) @ np.asarray(matrix).T
    return bool(np.abs(moved[:, :2] / moved[:, 2:] - expected).max() <= 1)
