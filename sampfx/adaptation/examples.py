"""The annotated photographs that a model adapts to, and the scale at which it should see them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sampfx.evaluation.level_fit import ADAPTIVE, ObjectSizes, advise
from sampfx.inference.views.tiles import Tiles
from sampfx.io.annotations import AnnotatedImage, Id
from sampfx.io.images import read_image
from sampfx.structures.tiles import smallest_tile

# A few photographs seldom hold the smallest objects, so a small input must leave a margin. Tiles
# cost several passes, and are only for objects that the zoom would not find either.
HEADS_FOR_INPUT, HEADS_FOR_TILES = replace(ADAPTIVE, ample=8), replace(ADAPTIVE, ample=2)
MAX_TILES = 64


@dataclass(frozen=True)
class Examples:
    """Photographs with their objects.

    Attributes:
        classes: The name of each category id that has an object. A label is a position in it.
        has_masks: Otherwise some masks are filled boxes, and objects are compared by their boxes.
    """

    images: Sequence[AnnotatedImage]
    paths: Sequence[Path]
    classes: dict[Id, str]
    has_masks: bool

    @property
    def counts(self) -> np.ndarray:
        """The number of objects in each photograph."""
        return np.array([(~image.crowds).sum() for image in self.images])

    def __getitem__(self, index: Iterable[int]) -> "Examples":
        pairs = [(self.images[n], self.paths[n]) for n in index]
        return replace(self, images=[pair[0] for pair in pairs], paths=[pair[1] for pair in pairs])

    def pixels(self, n: int) -> np.ndarray:
        return read_image(self.paths[n], (self.images[n].height, self.images[n].width))

    def labels(self, image: AnnotatedImage) -> np.ndarray:
        """(N,) of its objects; -1 for a crowd, and for an object without a category."""
        labels = {str(key): label for label, key in enumerate(self.classes)}
        found = [labels.get(str(item.category_id), -1) for item in image.objects]
        return np.where(image.crowds, -1, np.array(found, np.int64))

    def scale(self) -> tuple[int, Tiles | None]:
        """The longer side of the network's input, and the tiles if the objects need any."""
        objects = ObjectSizes.of([(i.boxes[~i.crowds], i.height, i.width) for i in self.images])
        input_size = advise(objects, HEADS_FOR_INPUT).input_size
        if (tile := advise(objects, HEADS_FOR_TILES).tile) is None:
            return input_size, None
        sides = (smallest_tile(i.height, i.width, tile, MAX_TILES) for i in self.images)
        return input_size, Tiles(max(sides))

    def at_most(self, count: int) -> "Examples":
        """Photographs spread evenly over those with objects, and over the others."""
        full, empty = np.flatnonzero(self.counts), np.flatnonzero(self.counts == 0)
        room = count - min(len(empty), max(count - len(full), count // 4))
        return self[sorted([*_spread(full, room), *_spread(empty, count - room)])]

    def folds(self, count: int) -> np.ndarray:
        """That of each photograph. They are dealt out from the fullest down."""
        return np.argsort(np.argsort(-self.counts, kind="stable")) % count


def _spread(index: np.ndarray, count: int) -> np.ndarray:
    return index[np.linspace(0, len(index) - 1, min(count, len(index))).round().astype(int)]
