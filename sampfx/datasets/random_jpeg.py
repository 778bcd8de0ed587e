"""An augmentation that teaches a model to find the same objects however an image was saved."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from sampfx.errors import InputError


@TRANSFORMS.register_module()
class RandomJPEG(BaseTransform):
    """Compresses the image as a JPEG. Put it before any resizing, where a user's file had it.

    Args:
        qualities: The lowest and the highest quality, from 1 to 100.
    """

    def __init__(self, qualities: tuple[int, int] = (55, 90)) -> None:
        self.low, self.high = qualities
        if not 1 <= self.low <= self.high <= 100:
            raise InputError(f"qualities must rise, from 1 to 100; got {qualities}")

    def transform(self, results: dict) -> dict:
        quality = np.random.randint(self.low, self.high + 1)
        saved = cv2.imencode(".jpg", results["img"], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        return results | {"img": cv2.imdecode(saved, cv2.IMREAD_UNCHANGED)}
