"""How the objects of a data set fall on a pyramid's levels, and the settings that suit them.

Shapes: N objects; L levels. An object's size is the longer side of its box.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sampfx.errors import InputError

INPUT_SIZES = (512, 640, 896)
TILES = (3584, 2560, 1792, 1280, 896, 640, 448, 320, 224)
# The share of the objects that advice tries to serve.
COVERAGE = 0.95


@dataclass(frozen=True)
class Heads:
    """What a kind of head can see, in cells of a level.

    Attributes:
        cells: The least and greatest size of an object.
        ideal: The size by which an object is given to one of the levels that see it.
        ample: The size on the level of stride 8 from which enlarging gains little.
        levels: The strides that its neck can build.
    """

    cells: tuple[float, float]
    ideal: float
    ample: float
    levels: tuple[int, ...]


ADAPTIVE = Heads((1.5, 12), 4.8, 3, (8, 16, 32, 64, 128))
FIXED = Heads((4, 8), 32**0.5, 4, (4, 8, 16, 24, 32, 48, 64, 96, 128, 192))


@dataclass(frozen=True)
class ObjectSizes:
    """(N,) sizes, and the (N,) longer side of each one's photograph, in its pixels."""

    sizes: np.ndarray
    photo_sides: np.ndarray

    @classmethod
    def of(cls, images: Sequence[tuple[np.ndarray, int, int]]) -> "ObjectSizes":
        """From each image's (G, 4) xyxy boxes, height and width."""
        sizes = np.concatenate([box_sizes(boxes) for boxes, _, _ in images])
        sides = np.concatenate([np.full(len(boxes), max(h, w)) for boxes, h, w in images])
        return cls(sizes, sides)

    def at_input(self, input_size: int, tile: int | None = None) -> np.ndarray:
        """(N,) sizes once a photograph, or a tile of it, has a longer side of `input_size`."""
        return self.sizes * input_size / np.minimum(self.photo_sides, tile or np.inf)


@dataclass(frozen=True)
class LevelCounts:
    """The objects on each level, and those that no level sees."""

    levels: dict[int, int]
    too_small: int
    too_large: int
    between: int

    @property
    def share_seen(self) -> float:
        seen = sum(self.levels.values())
        return seen / max(seen + self.too_small + self.too_large + self.between, 1)


@dataclass(frozen=True)
class Advice:
    """Settings, and the share of the objects that they see."""

    input_size: int
    tile: int | None
    levels: list[int]
    share_seen: float

    def __str__(self) -> str:
        return (
            f"input_size = {self.input_size}, tile = {self.tile}, levels = {self.levels}, "
            f"which see {self.share_seen:.0%} of the objects"
        )


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """(N,) from (N, 4) xyxy."""
    corners = np.reshape(boxes, (-1, 2, 2))
    return (corners[:, 1] - corners[:, 0]).max(1)


def count_on_levels(sizes: np.ndarray, levels: Sequence[int], heads: Heads) -> LevelCounts:
    """Give each of (N,) sizes, in input pixels, to the level that sees it best."""
    if not len(levels) or min(levels) < 1:
        raise InputError(f"levels must be positive strides; got {list(levels)}")
    strides = np.unique(levels)
    cells = np.maximum(sizes, 1e-9)[:, None] / strides
    sees = (heads.cells[0] <= cells) & (cells <= heads.cells[1])
    best = np.where(sees, np.abs(np.log(cells / heads.ideal)), np.inf).argmin(1)
    counts = np.bincount(best[sees.any(1)], minlength=len(strides))
    small, large = (cells[:, 0] < heads.cells[0]).sum(), (cells[:, -1] > heads.cells[1]).sum()
    between = len(sizes) - counts.sum() - small - large
    on_levels = dict(zip(strides.tolist(), counts.tolist(), strict=True))
    return LevelCounts(on_levels, int(small), int(large), int(between))


def advise(objects: ObjectSizes, heads: Heads) -> Advice:
    """The cheapest input size, or else the largest tile, at which nearly all objects are ample.

    A tile is enlarged at most four times, and a photograph that is smaller is not tiled.
    """
    tiles = [tile for tile in TILES if tile < objects.photo_sides.max()]
    choices = [*((size, None) for size in INPUT_SIZES), *((INPUT_SIZES[-1], t) for t in tiles)]
    shares = [(objects.at_input(*choice) >= 8 * heads.ample).mean() for choice in choices]
    enough = np.array(shares) >= min(COVERAGE, max(shares))
    input_size, tile = choices[int(enough.argmax()) if max(shares) else -1]

    sizes = objects.at_input(input_size, tile)
    if tile is not None:  # what no tile holds is found in the whole image
        sizes = np.where(objects.sizes > tile, objects.at_input(input_size), sizes)
    counts = count_on_levels(sizes, heads.levels, heads).levels
    used = [level for level, count in counts.items() if count > 0.01 * len(sizes)]
    used = used or [heads.levels[0]]
    levels = [level for level in heads.levels if used[0] <= level <= used[-1]]
    return Advice(input_size, tile, levels, count_on_levels(sizes, levels, heads).share_seen)
