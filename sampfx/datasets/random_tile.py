"""Train on the tiles that a tiled detector is tested on."""

from collections.abc import Sequence

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from sampfx.errors import InputError
from sampfx.structures.masks import CompactMasks
from sampfx.structures.tiles import TileGrid


@TRANSFORMS.register_module()
class RandomTile(BaseTransform):
    """Replaces the photograph with one random tile of it, for training.

    Put it before `LoadObjects` or `LoadAnnotations`. It drops the objects outside the tile, and
    moves the polygons of the others, so no mask is drawn at the photograph's full size. The tiles
    lie on a fixed grid, so their features can be cached.

    Args:
        size: A tile's side in pixels, or its (width, height).
        overlap: Neighbouring tiles overlap by at least this share of a side.
        relative: `size` is a share of the photograph's width and height.
        whole: The probability of keeping the whole photograph instead.
        empty_weight: How likely a tile without objects is, relative to one with objects.
        min_visible: An object with a smaller share of its box in the tile is ignored, like a crowd.
    """

    def __init__(
        self,
        size: float | Sequence[float],
        overlap: float = 0.25,
        relative: bool = False,
        whole: float = 0.0,
        empty_weight: float = 0.1,
        min_visible: float = 0.5,
    ) -> None:
        self.grid = TileGrid(size, overlap, relative)
        self.whole, self.empty_weight, self.min_visible = whole, empty_weight, min_visible

    def transform(self, results: dict) -> dict:
        if "gt_bboxes" in results or "img" not in results:
            raise InputError("RandomTile belongs after loading the image, and before its objects")
        if np.random.random() < self.whole:
            return results
        size, instances = results["img"].shape[:2], results.get("instances", [])
        windows = self.grid.windows(*size)
        boxes = np.array([item["bbox"] for item in instances], np.float64).reshape(-1, 4)
        clipped = boxes.clip(np.tile(windows[:, None, :2], 2), np.tile(windows[:, None, 2:], 2))
        visible = _areas(clipped) / np.maximum(_areas(boxes), 1e-9)
        weights = np.where((visible >= self.min_visible).any(1), 1, self.empty_weight + 1e-9)
        chosen = np.random.choice(len(windows), p=weights / weights.sum())
        left, top, right, bottom = window = windows[chosen]

        results["instances"] = []
        for item, box, share in zip(instances, clipped[chosen], visible[chosen], strict=True):
            if share > 0:
                ignored = item.get("ignore_flag", 0) or share < self.min_visible
                moved = {"bbox": (box - (left, top) * 2).tolist(), "ignore_flag": int(ignored)}
                if item.get("mask"):
                    moved["mask"] = _crop(item["mask"], window, size)
                results["instances"].append(item | moved)
        results["img"] = np.ascontiguousarray(results["img"][top:bottom, left:right])
        results["img_shape"] = results["ori_shape"] = results["img"].shape[:2]
        results["height"], results["width"] = results["img_shape"]
        return results


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)


def _crop(mask: list | dict, window: np.ndarray, size: tuple[int, int]) -> list | dict:
    if isinstance(mask, dict):
        return CompactMasks.from_rles([mask], *size).crop(window).to_rles()[0]
    return [(np.reshape(part, (-1, 2)) - window[:2]).ravel().tolist() for part in mask]
