"""What a training knows of its images, on the host. Shapes: G objects; N windows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sampfx.ops.threads import thread_map
from sampfx.structures.masks import CompactMasks

# What a label says of its object, beside the mask. The last three are from 0 to 1.
GRADE = np.dtype(
    [
        ("model_labelled", bool),  # a teacher found it
        ("named", np.float32),  # it is of a kind that people label, or that a detector knows
        ("weight", np.float32),  # how high a perfect mask of it should rank among the proposals
        ("whole", np.float32),  # it is an object by itself, and no part, clump or background
    ]
)
LABELLED = (False, 1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Objects:
    """The targets of one image, in the pixels of the network's input.

    Attributes:
        boxes: (G, 4) xyxy.
        masks: G masks.
        grades: (G,) of the type `GRADE`.
        crowds: Regions that are neither object nor background.
    """

    boxes: np.ndarray
    masks: CompactMasks
    grades: np.ndarray
    crowds: CompactMasks

    @classmethod
    def labelled(cls, masks: CompactMasks, crowds: CompactMasks | None = None) -> "Objects":
        """Objects that people have labelled, with the boxes of their masks."""
        grades = np.array([LABELLED] * len(masks), GRADE)
        return cls(masks.boxes, masks, grades, masks[:0] if crowds is None else crowds)

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def areas(self) -> np.ndarray:
        return self.masks.areas

    def in_crowd(self, boxes: np.ndarray) -> np.ndarray:
        """(N,) bool: crowds cover a quarter of the box or more."""
        covered = np.zeros(len(boxes))
        for crowd in range(len(self.crowds)):
            covered += self.crowds.sample(np.full(len(boxes), crowd), boxes, 1)[:, 0, 0]
        return covered >= 0.25


@dataclass(frozen=True)
class Samples:
    """The windows that a training step learns from, in the images of a batch.

    Attributes:
        boxes: (N, 4).
        levels: (N,) the level that each is read from; -1 leaves that to its size.
        gt_indices: (N,) the object of each in its image; -1 for none.
        kinds: (N,) what each asks for, as `sampfx.structures.windows` numbers that.
        images: (N,) the image of each.
    """

    boxes: np.ndarray
    levels: np.ndarray
    gt_indices: np.ndarray
    kinds: np.ndarray
    images: np.ndarray

    @classmethod
    def of(cls, boxes: np.ndarray, gt_indices: np.ndarray, **given: Any) -> "Samples":
        """Windows of one image. Each further field is one value or N."""
        rest = {"levels": -1, "kinds": 0, "images": 0} | given
        arrays = {name: np.broadcast_to(value, len(boxes)) for name, value in rest.items()}
        return cls(boxes=boxes, gt_indices=gt_indices, **arrays)

    @classmethod
    def cat(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: Any) -> "Samples":
        return Samples(*(getattr(self, field.name)[index] for field in fields(self)))

    def lookup(self, objects: Sequence[Objects], name: str) -> np.ndarray:
        """An attribute of the object of each window. All must have one."""
        starts = np.cumsum([0, *map(len, objects)])
        values = np.concatenate([getattr(item, name) for item in objects])
        return values[starts[self.images] + self.gt_indices]

    def shares(self, objects: Sequence[Objects], size: int) -> np.ndarray:
        """(N, size, size): how much of each cell of a window its object covers."""
        shares = np.empty((len(self), size, size), np.float32)

        def fill(image: int) -> None:
            own = self.images == image
            shares[own] = objects[image].masks.sample(self.gt_indices[own], self.boxes[own], size)

        thread_map(fill, range(len(objects)))
        return shares
