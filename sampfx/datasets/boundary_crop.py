"""Crops for learning boundaries."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS


@TRANSFORMS.register_module()
class RandomBoundaryCrop(BaseTransform):
    """Cuts a random square from an image and its label map, and resizes it.

    It prefers a square that contains a boundary. Use it to train DeepFH: mmdet's `Resize` shifts a
    label map by up to a pixel against its image, and the network would learn that shift. Here `img`
    and `gt_seg_map` are sampled at the same pixel centres.

    Args:
        size: The side of the result, in pixels.
        ratio_range: The least and the greatest scale factor. An image that is too small for the
            square is enlarged further.
        attempts: How many squares are tried to find one with a boundary.
        rotate: Rotate the square by a random angle. Pixels that then lie outside the image are
            marked as unknown.
    """

    def __init__(
        self,
        size: int,
        ratio_range: tuple[float, float] = (1.0, 1.0),
        attempts: int = 4,
        rotate: bool = False,
    ) -> None:
        self.size = size
        self.ratio_range = ratio_range
        self.attempts = attempts
        self.rotate = rotate

    def transform(self, results: dict) -> dict:
        image, labels = results["img"], results["gt_seg_map"]
        side = min(round(self.size / np.random.uniform(*self.ratio_range)), *labels.shape)
        for _ in range(max(self.attempts, 1)):
            top, left = (np.random.randint(length - side + 1) for length in labels.shape)
            window = np.s_[top : top + side, left : left + side]
            if labels[window].min() != labels[window].max():
                break
        results["img_shape"] = size = (self.size, self.size)
        if self.rotate:
            centre, angle = np.add((left, top), (side - 1) / 2), np.random.uniform(0, 360)
            turn: np.ndarray = cv2.getRotationMatrix2D(centre.tolist(), angle, self.size / side)
            turn[:, 2] += (self.size - 1) / 2 - centre
            results["img"] = cv2.warpAffine(image, turn, size, borderMode=cv2.BORDER_REFLECT)
            results["gt_seg_map"] = cv2.warpAffine(
                labels.astype(np.int32), turn, size, flags=cv2.INTER_NEAREST, borderValue=-1
            )
            return results
        nearest = (2 * np.arange(self.size) + 1) * side // (2 * self.size)
        results["img"] = cv2.resize(image[window], size)
        results["gt_seg_map"] = labels[window][nearest][:, nearest]
        return results
