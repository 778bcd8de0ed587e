"""The transforms that start a pipeline: the photograph and its objects."""

import logging

import mmcv.transforms
import mmdet.datasets.transforms
import numpy as np
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from sampfx.datasets.lazy_masks import LazyMasks
from sampfx.errors import InputError
from sampfx.io.annotations.outlines import to_rle
from sampfx.io.images import as_rgb, read_image
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import GRADE, LABELLED

logger = logging.getLogger(__name__)


@TRANSFORMS.register_module()
class LoadImageFromFile(mmcv.transforms.LoadImageFromFile):
    """mmcv's image loader, with the additional backend "sampfx". Other backends are unchanged.

    `imdecode_backend="sampfx"` gives the same pixels that `sampfx propose` sees, in BGR order. It
    also checks the image's size against the annotations. If the sample already has a BGR `img`,
    that array is converted to 8 bits and three channels instead.

    With `ignore_empty=True`, a training logs an unreadable file and goes on with another image.

    The class keeps mmcv's name because `DetInferencer` looks for that name in the test pipeline.
    """

    def transform(self, results: dict) -> dict | None:
        if self.imdecode_backend != "sampfx":
            return super().transform(results)
        if results.get("img") is not None:
            image = as_rgb(results["img"])  # which keeps the order of the channels
            results.setdefault("img_path", None)
        else:
            size = (results["height"], results["width"]) if "height" in results else None
            try:
                image = np.ascontiguousarray(read_image(results["img_path"], size)[..., ::-1])
            except InputError as error:
                if not self.ignore_empty:
                    raise
                logger.warning("Passed over %s", error)
                return None
        results["img"] = image.astype(np.float32) if self.to_float32 else image
        results["img_shape"] = results["ori_shape"] = image.shape[:2]
        return results


@TRANSFORMS.register_module(force=True)
class LoadImageFromNDArray(LoadImageFromFile, mmdet.datasets.transforms.LoadImageFromNDArray):
    """mmdet's loader of arrays, with the additional backend "sampfx". Other backends are unchanged.

    `inference_detector` and `DetInferencer` put it in the place of `LoadImageFromFile`.
    """


@TRANSFORMS.register_module()
class LoadObjects(mmcv.transforms.BaseTransform):
    """Loads the annotated masks in a compact form. Use it in place of mmdet's `LoadAnnotations`.

    It draws each of the sample's `instances` at the photograph's own size, and leaves out any that
    covers no pixel. It adds `gt_masks`, their tight `gt_bboxes`, `gt_bboxes_labels`, and
    `gt_ignore_flags` for crowd regions. `PackDetInputs` turns the crowds into `ignored_instances`.
    """

    def transform(self, results: dict) -> dict:
        height, width = results.get("ori_shape") or (results["height"], results["width"])
        instances = results.get("instances", [])
        rles = [to_rle(instance["mask"], height, width) for instance in instances]
        masks = CompactMasks.from_rles(rles, height, width)
        visible = np.flatnonzero(masks.areas)
        masks, instances = masks[visible], [instances[index] for index in visible]
        grades = np.array([item.get("grade", LABELLED) for item in instances], GRADE)
        results["gt_masks"] = LazyMasks(masks, grades)
        results["gt_bboxes"] = HorizontalBoxes(masks.boxes)
        results["gt_bboxes_labels"] = np.array([item["bbox_label"] for item in instances], np.int64)
        results["gt_ignore_flags"] = np.array([item["ignore_flag"] for item in instances], bool)
        return results
