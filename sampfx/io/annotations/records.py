"""An annotation file as it is read: its images, and their objects."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sampfx.io.annotations.fields import Box, Id
from sampfx.io.annotations.outlines import Segmentation, to_rle
from sampfx.structures.masks import CompactMasks


@dataclass(frozen=True, slots=True)
class AnnotatedObject:
    """One object, or one crowd region.

    Attributes:
        segmentation: Polygon parts, each x0, y0, x1, y1, ...; or one compressed RLE.
        box: xyxy, from the file's `bbox`. If that is absent or empty, tight to the mask.
        area: The file's `area`. If that is absent or plainly not the mask's, the mask's pixels.
        id: As in the file; it may be absent or repeated, so nothing is matched by it.
        position: In the file's list of annotations.
    """

    segmentation: Segmentation
    box: Box
    area: float
    crowd: bool = False
    id: Id | None = None
    category_id: Id | None = None
    position: int | None = None


@dataclass(frozen=True, slots=True)
class AnnotatedImage:
    """One photograph with its N objects, in the file's order.

    Attributes:
        file_name: With forward slashes. Where the file gives none, the folder and name that end
            its `coco_url`.
        height: Like `width`, 0 for an image without objects whose size the file does not give.
    """

    id: Id
    file_name: str
    height: int
    width: int
    objects: list[AnnotatedObject] = field(default_factory=list)

    def of_size(self, height: int, width: int) -> "AnnotatedImage":
        """The same image, once a size that the file did not give is known."""
        return replace(self, height=height, width=width)

    def masks(self) -> CompactMasks:
        """Rasterise the objects, pixel for pixel as pycocotools does."""
        rles = [to_rle(item.segmentation, self.height, self.width) for item in self.objects]
        return CompactMasks.from_rles(rles, self.height or 1, self.width or 1)

    @property
    def boxes(self) -> np.ndarray:
        """(N, 4) float64, xyxy."""
        return np.array([item.box for item in self.objects], np.float64).reshape(-1, 4)

    @property
    def areas(self) -> np.ndarray:
        """(N,) float64."""
        return np.array([item.area for item in self.objects], np.float64)

    @property
    def crowds(self) -> np.ndarray:
        """(N,) bool."""
        return np.array([item.crowd for item in self.objects], bool)


@dataclass(frozen=True)
class Annotations:
    """The images of one file, in its order, and the name of each category id."""

    path: Path
    images: list[AnnotatedImage]
    categories: dict[Id, str]

    def find(self, image_id: Id | float) -> AnnotatedImage | None:
        """The image of an id. Tools write one id as 7, as 7.0 and as "7", even in one file."""
        return self._by_id.get(image_id) or self._by_id.get(str(image_id).removesuffix(".0"))

    @cached_property
    def _by_id(self) -> dict[Id | float, AnnotatedImage]:
        as_text: dict[Id | float, AnnotatedImage] = {str(item.id): item for item in self.images}
        return as_text | {item.id: item for item in self.images}
