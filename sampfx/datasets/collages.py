"""Training images of one size, each filled with views of one or more photographs."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from mmdet.registry import DATASETS
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.dataset import Compose

from sampfx.datasets.lazy_masks import LazyMasks, as_compact, grades_of
from sampfx.structures.masks import CompactMasks

# A cell is cut in two between these shares of its longer side.
CUTS = 0.35, 0.65


@DATASETS.register_module()
class CollageDataset:
    """Makes training images of one size, each from parts of one or more photographs.

    It divides a canvas into cells, and fills each cell with a part of a photograph. One cell shows
    objects large, and many cells show them small and crowded. No pixel is padding. With
    `AspectRatioBatchSampler`, all images of a batch have one shape, which is fast on a GPU.

    mmdet's `CachedMosaic` is similar, but always takes four photographs and makes the masks dense.

    Args:
        dataset: The config of the data set with the photographs. Its pipeline must load the image
            and run `LoadObjects`.
        size: The canvas' longer and shorter side. It is a portrait if its first photograph is.
        pipeline: The transforms for the finished collage.
        cells: The number of cells is drawn from this list.
        max_zoom: A photograph is enlarged until it covers its cell, and then by up to this factor
            more. Small factors are more likely.
        min_area: An object with fewer pixels in the collage is left out.
    """

    def __init__(
        self,
        dataset: Any,
        size: tuple[int, int],
        pipeline: Sequence[dict],
        cells: Sequence[int] = (1, 1, 1, 1, 1, 1, 2, 2, 4, 6),
        max_zoom: float = 2.0,
        min_area: int = 24,
    ) -> None:
        self.dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
        self.size, self.pipeline = size, Compose(pipeline)
        self.cells, self.max_zoom, self.min_area = cells, max_zoom, min_area
        self.metainfo = self.dataset.metainfo

    def __len__(self) -> int:
        return len(self.dataset)

    def get_data_info(self, index: int) -> dict:
        """That of the collage's first photograph."""
        return self.dataset.get_data_info(index)

    def __getitem__(self, index: int) -> Any:
        first = self.dataset[index]
        is_upright = first["img"].shape[0] > first["img"].shape[1]
        width, height = sorted(self.size, reverse=not is_upright)
        cells = cut_cells(width, height, np.random.choice(self.cells))
        others = np.random.randint(len(self), size=len(cells) - 1).tolist()
        sources = [first, *(self.dataset[n] for n in others)]
        canvas = np.empty((height, width, 3), np.uint8)
        parts = [self._paint(canvas, *pair) for pair in zip(cells, sources, strict=True)]
        masks = CompactMasks.cat(parts)
        kept = masks.areas >= self.min_area
        grades = np.concatenate([grades_of(source["gt_masks"]) for source in sources])
        collage = {
            "img": canvas,
            "img_shape": (height, width),
            "ori_shape": (height, width),
            "scale_factor": (1.0, 1.0),
            "gt_masks": LazyMasks(masks[kept], grades[kept]),
            "gt_bboxes": HorizontalBoxes(masks.boxes[kept]),
        }
        for name in ("gt_bboxes_labels", "gt_ignore_flags"):
            collage[name] = np.concatenate([source[name] for source in sources])[kept]
        return self.pipeline(collage)

    def _paint(self, canvas: np.ndarray, cell: np.ndarray, source: dict) -> CompactMasks:
        """Cover an xyxy cell with a random part of a photograph. Returns its masks there."""
        image, extent = source["img"], cell[2:] - cell[:2]
        zoom = (extent / image.shape[1::-1]).max() * self.max_zoom ** (np.random.random() ** 3)
        width, height = np.maximum(np.round(zoom * np.array(image.shape[1::-1])), extent).astype(
            int
        )
        x, y = np.random.randint([width, height] - extent + 1)
        method = cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR
        pixels = cv2.resize(image, (width, height), interpolation=method)
        canvas[cell[1] : cell[3], cell[0] : cell[2]] = pixels[y : y + extent[1], x : x + extent[0]]
        masks = as_compact(source["gt_masks"]).resize(height, width)
        masks = masks.crop((x, y, x + extent[0], y + extent[1]))
        return masks.crop((*-cell[:2], *(canvas.shape[1::-1] - cell[:2])))


def cut_cells(width: int, height: int, count: int) -> list[np.ndarray]:
    """Random xyxy cells that tile a canvas, the largest first."""
    cells = [np.array([0, 0, width, height])]
    for _ in range(count - 1):
        low, high = cells[0], cells[0].copy()
        axis = (low[2:] - low[:2]).argmax()
        share = np.random.uniform(*CUTS)
        low[axis + 2] = high[axis] = round(low[axis] + share * (low[axis + 2] - low[axis]))
        cells = sorted([*cells, high], key=lambda cell: -(cell[2:] - cell[:2]).prod())
    return cells
