"""Generated pictures, for trying a model and for tests that need no files."""

import colorsys
from typing import Any

import cv2
import numpy as np
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from pycocotools import mask as coco_mask

from sampfx.datasets.proposal_dataset import OBJECT_METAINFO, data_info
from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, AnnotatedObject
from sampfx.io.annotations.outlines import to_rle

PLACEMENT_TRIES = 20


@DATASETS.register_module()
class ShapesDataset(BaseDetDataset):
    """Generated images of coloured shapes, for trying a model without any files.

    The shapes are triangles, rectangles, ellipses and stars. They lie on a textured background, and
    do not touch.

    Args:
        length: The number of images.
        size: Their (height, width).
        object_sizes: The least and the greatest length of an object's longer side, in pixels.
        objects: The least and the greatest number of objects in an image. There are fewer if they
            do not fit.
        seed: The same seed gives the same images. Use different seeds for training and testing.
        kwargs: The arguments of mmdet's data sets, such as `pipeline`.
    """

    METAINFO = OBJECT_METAINFO

    def __init__(
        self,
        length: int = 256,
        size: tuple[int, int] = (128, 128),
        object_sizes: tuple[float, float] = (32, 64),
        objects: tuple[int, int] = (1, 4),
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        if not 4 <= object_sizes[0] <= object_sizes[1] <= min(size):
            raise InputError(f"object_sizes {object_sizes} must lie between 4 and the size {size}")
        self.length = length
        self.size = size
        self.object_sizes = object_sizes
        self.objects = objects
        self.seed = seed
        super().__init__(**kwargs)

    def load_data_list(self) -> list[dict]:
        images = [
            AnnotatedImage(index, f"shapes-{self.seed}-{index}.png", *self.size, self._place(index))
            for index in range(self.length)
        ]
        return [{**data_info(image), "img_path": image.file_name} for image in images]

    def prepare_data(self, idx: int) -> Any:
        info = self.get_data_info(idx)
        image = self._paint(info)
        shape = image.shape[:2]
        return self.pipeline({**info, "img": image, "img_shape": shape, "ori_shape": shape})

    def _place(self, index: int) -> list[AnnotatedObject]:
        random = np.random.default_rng([self.seed, index, 0])
        count = random.integers(*self.objects, endpoint=True)
        placed: list[AnnotatedObject] = []
        for _ in range(count * PLACEMENT_TRIES):
            outline = _random_outline(random) * np.exp(random.uniform(*np.log(self.object_sizes)))
            outline += random.random(2) * (self.size[::-1] - outline.max(axis=0))
            low, high = outline.min(axis=0), outline.max(axis=0)
            if all((low > item.box[2:]).any() or (high < item.box[:2]).any() for item in placed):
                parts = [outline.ravel()]
                rle: Any = to_rle(parts, *self.size)
                box = (*low.tolist(), *high.tolist())
                placed.append(AnnotatedObject(parts, box, float(coco_mask.area(rle))))
            if len(placed) == count:
                break
        return placed

    def _paint(self, info: dict) -> np.ndarray:
        random = np.random.default_rng([self.seed, info["img_id"], 1])
        height, width = self.size
        # Dull blotches, so that an edge alone does not give an object away.
        cells = (height // 8 + 2, width // 8 + 2)
        blotches = random.normal(0, 18, (*cells, 1)) + random.normal(0, 6, (*cells, 3))
        blotches += random.uniform(80, 160)
        image = cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)
        for instance in info["instances"]:
            rle: Any = to_rle(instance["mask"], height, width)
            colour = colorsys.hsv_to_rgb(random.random(), *random.uniform(0.7, 1, 2))
            image[coco_mask.decode(rle) > 0] = 255 * np.array(colour)
        return (image + random.normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8)


def _random_outline(random: np.random.Generator) -> np.ndarray:
    """(P, 2) points whose box starts at the origin and has a longer side of 1."""
    corners, dent = [(3, 1.0), (4, 1.0), (32, 1.0), (10, 0.6)][random.integers(4)]
    steps = np.arange(corners)
    points = np.where(steps % 2, dent, 1) * np.exp(2j * np.pi * (steps + 0.5) / corners)
    points = points.real + 1j * points.imag * random.uniform(0.6, 1)
    points = points * np.exp(2j * np.pi * random.random())
    outline = np.stack([points.real, points.imag], axis=1)
    return (outline - outline.min(axis=0)) / np.ptp(outline, axis=0).max()
