"""Run any detector on the tiles of a large photograph (thesis 9.1.5 and 9.3.1)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sampfx.errors import InputError
from sampfx.inference.detections import Detections
from sampfx.inference.tile_merging import merge
from sampfx.structures.tiles import TileGrid

# From (H, W, 3) images to the detections of each, in its own pixels.
Detect = Callable[[Sequence[np.ndarray]], Sequence[Detections]]

# The whole image is first reduced to this side: most detectors return dense masks of its size.
WHOLE_SIDE = 2048


def check_scale(scale: float | None) -> None:
    """Of a factor by which tiles are enlarged."""
    if scale is not None and not 0 < scale <= 16:
        raise InputError(f"the tiles' scale must be above 0 and at most 16; got {scale}")


@dataclass(frozen=True)
class Tiler(TileGrid):
    """A grid, and how the detections of its tiles become those of the photograph.

    Attributes:
        whole: Also run on the whole image, for the objects that are longer than the overlap.
        iou_threshold: Of the NMS over all tiles.
        max_per_img: The budget of the whole photograph.
        batch_size: The most tiles in one call of the detector. All have one size.
    """

    whole: bool = True
    iou_threshold: float = 0.7
    max_per_img: int = 1000
    batch_size: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.max_per_img, self.batch_size) < 1 or not 0 <= self.iou_threshold <= 1:
            raise InputError(f"tiles need counts from 1 and an IoU from 0 to 1; got {self}")

    def __call__(
        self, image: np.ndarray, detect: Detect, detect_whole: Detect | None = None
    ) -> Detections:
        """The merged detections, best first. The whole image goes to `detect_whole`, if given."""
        tiles = self._tiles(image, detect, detect_whole or detect)
        return merge(tiles, (image.shape[0], image.shape[1]), self.iou_threshold, self.max_per_img)

    def _tiles(
        self, image: np.ndarray, detect: Detect, detect_whole: Detect
    ) -> Iterator[tuple[np.ndarray, Detections]]:
        height, width = image.shape[:2]
        windows = self.windows(height, width)
        for start in range(0, len(windows), self.batch_size):
            batch = windows[start : start + self.batch_size]
            tiles = [np.ascontiguousarray(image[y0:y1, x0:x1]) for x0, y0, x1, y1 in batch]
            yield from zip(batch, detect(tiles), strict=True)
        if self.whole and len(windows) > 1:
            if (factor := WHOLE_SIDE / max(height, width)) < 1:
                reduced = max(round(width * factor), 1), max(round(height * factor), 1)
                image = cv2.resize(image, reduced, interpolation=cv2.INTER_AREA)
            (found,) = detect_whole([image])
            boxes = found.boxes * np.tile([width / image.shape[1], height / image.shape[0]], 2)
            # Anything smaller lies whole in some tile, which has seen it more sharply.
            shared = self.overlap * (windows[0, 2:] - windows[0, :2])
            found = replace(found, boxes=boxes)[(boxes[:, 2:] - boxes[:, :2] > shared).any(1)]
            masks = None if found.masks is None else found.masks.resize(height, width)
            yield np.array([0, 0, width, height]), replace(found, masks=masks)
