"""A set of binary masks that costs what their boxes cover, at one bit a pixel.

Shapes: N masks in an image of H rows and W columns; K windows or pairs. Boxes and windows are
xyxy and continuous: pixel (x, y) covers [x, x + 1) x [y, y + 1).
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sampfx.errors import InputError
from sampfx.ops.grids import stacked
from sampfx.ops.masks import bitmasks, mask_geometry, mask_overlap, mask_windows, morphology, rle
from sampfx.ops.masks.bitmasks import Packed
from sampfx.ops.masks.mask_specks import despeckle
from sampfx.ops.superpixels.mask_segments import join_segments

FLIPS = {"horizontal": (-1, 1), "vertical": (1, -1), "diagonal": (-1, -1)}
# Beyond this, COCO's 32-bit run lengths overflow.
MAX_PIXELS = 2**32 - 1


class CompactMasks:
    """N masks of one image. Immutable: every method returns a new set.

    Build one with `from_dense`, `from_rles`, `from_segments` or `paste`. `packed` holds the
    flat `words`, their `offsets` and the `crops`, as `sampfx.ops.masks.bitmasks` describes them.
    """

    def __init__(self, packed: Packed, height: int, width: int) -> None:
        self.packed = packed
        self.height = height
        self.width = width

    @classmethod
    def empty(cls, height: int, width: int) -> "CompactMasks":
        """Return a set of no masks."""
        size = _size(height, width)
        return cls(bitmasks.allocate(np.zeros((0, 4), np.int64), *size), *size)

    @classmethod
    def from_dense(cls, masks: ArrayLike) -> "CompactMasks":
        """Pack an (N, H, W) array, in which everything but zero is set."""
        dense = np.require(masks, bool, ["C", "W"])
        if dense.ndim != 3:
            raise InputError(f"masks must have shape (N, H, W), not {dense.shape}")
        size = _size(*dense.shape[1:])
        return cls(bitmasks.pack(dense), *size)

    @classmethod
    def from_rles(
        cls, rles: Sequence[Mapping[str, Any]], height: int | None = None, width: int | None = None
    ) -> "CompactMasks":
        """Read COCO RLEs, compressed or not. The size defaults to the first one's.

        Raises:
            RleError: One is corrupt or has another size. Its `index` says which.
        """
        size = None if height is None or width is None else list(_size(height, width))
        counts = []
        for index, item in enumerate(rles):
            try:
                counts.append(item["counts"])
                stated = list(item["size"])
                size = size or list(_size(*stated))
            except (KeyError, TypeError, ValueError, IndexError, OverflowError):
                raise rle.RleError(index, "it is not an RLE with `size` and `counts`") from None
            if stated != size:
                reason = f"its RLE has size {stated}, but the image has [height, width] {size}"
                raise rle.RleError(index, reason)
        if size is None:
            raise InputError("an empty list of RLEs needs a height and a width")
        return cls(rle.decode(counts, *size), *size)

    @classmethod
    def paste(
        cls, logits: ArrayLike, windows: ArrayLike, height: int, width: int, threshold: float = 0.0
    ) -> "CompactMasks":
        """Stretch (N, M, M) logits over (N, 4) windows and keep what is above the threshold.

        Interpolation is bilinear without `align_corners`, and clamped at the window's edge.
        A pixel whose centre is outside the window is never set.
        """
        grids, size = np.require(logits, np.float32, ["C", "W"]), _size(height, width)
        if grids.ndim != 3 or 0 in grids.shape[1:]:
            raise InputError(f"logits must have shape (N, M, M), not {grids.shape}")
        if not np.isfinite(grids).all() or not np.isfinite(threshold):
            raise InputError("mask logits and their threshold must be finite")
        boxes = checked_windows(windows, len(grids))
        return cls(mask_windows.paste(stacked(grids), boxes, *size, threshold), *size)

    @classmethod
    def from_segments(
        cls,
        labels: ArrayLike,
        segment_boxes: ArrayLike,
        levels: ArrayLike,
        offsets: ArrayLike,
        members: ArrayLike,
    ) -> "CompactMasks":
        """Make mask n the union of the segments `members[offsets[n]:offsets[n + 1]]`.

        Args:
            labels: (L, H, W) label maps, with ids that are unique over all of them.
            segment_boxes: (S, 4) integer box of each id.
            levels: (N,) the map that each mask's segments belong to.
        """
        maps, boxes = np.require(labels, np.int32, ["C", "W"]), np.asarray(segment_boxes, np.int64)
        if maps.ndim != 3 or boxes.shape[1:] != (4,):
            raise InputError(f"expected (L, H, W) and (S, 4), not {maps.shape} and {boxes.shape}")
        ids, chosen = _positions(members, len(boxes)), _positions(levels, len(maps))
        bounds, size = _positions(offsets, len(ids) + 1), _size(*maps.shape[1:])
        if len(bounds) != len(chosen) + 1 or (np.diff(bounds) < 0).any():
            raise InputError(f"offsets must be {len(chosen) + 1} rising positions in members")
        return cls(join_segments(maps, boxes, chosen, bounds, ids), *size)

    @classmethod
    def cat(cls, sets: Sequence["CompactMasks"]) -> "CompactMasks":
        """Join one or more sets of the same image size."""
        if not sets:
            raise InputError("there are no sets of masks to join")
        for other in sets:
            sets[0]._check_size(other)
        words, offsets, crops = zip(*(item.packed for item in sets), strict=True)
        sizes = np.concatenate([bounds[1:] - bounds[:-1] for bounds in offsets])
        packed = Packed(np.concatenate(words), bitmasks.offsets_of(sizes), np.concatenate(crops))
        return cls(packed, sets[0].height, sets[0].width)

    def __len__(self) -> int:
        return len(self.packed.crops)

    def __repr__(self) -> str:
        return f"CompactMasks({len(self)} masks, height={self.height}, width={self.width})"

    def __getitem__(self, index: Any) -> "CompactMasks":
        """Select as numpy does along the first axis, except that an integer gives a set of one."""
        if isinstance(index, slice):
            span = range(len(self))[index]
            if len(span) == 1 or (span and span.step == 1):
                words, offsets, crops = self.packed
                bounds = offsets[span[0] : span[-1] + 2]
                view = words[bounds[0] : bounds[-1]]
                return self._like(Packed(view, bounds - bounds[0], crops[span[0] : span[-1] + 1]))
        elif not isinstance(index, list):
            index = np.asarray(index)
        return self._like(bitmasks.take(self.packed, np.arange(len(self))[index].reshape(-1)))

    @cached_property
    def _measures(self) -> tuple[np.ndarray, np.ndarray]:
        return bitmasks.measure(self.packed)

    @property
    def areas(self) -> np.ndarray:
        """(N,) int64 pixels of each mask."""
        return self._measures[0].copy()

    @property
    def boxes(self) -> np.ndarray:
        """(N, 4) float32 tight boxes. All zero for an empty mask."""
        return self._measures[1].astype(np.float32)

    def to_dense(self) -> np.ndarray:
        """Return an (N, H, W) bool array."""
        return bitmasks.unpack(self.packed, self._measures[1], self.height, self.width)

    def to_rles(self) -> list[dict[str, Any]]:
        """Return compressed COCO RLEs whose counts are `str`, ready for JSON."""
        texts = rle.encode(self.packed, self.height, self.width)
        return [{"size": [self.height, self.width], "counts": text} for text in texts]

    def resize(self, height: int, width: int) -> "CompactMasks":
        """Interpolate bilinearly between pixel centres and keep what reaches one half."""
        size, new_size = (self.height, self.width), _size(height, width)
        if new_size == size:
            return self
        packed = mask_geometry.resize(self.packed, self._measures[1], size, new_size)
        return CompactMasks(packed, *new_size)

    def flip(self, direction: str = "horizontal") -> "CompactMasks":
        """Mirror the image: "horizontal", "vertical" or "diagonal", which is both."""
        if direction not in FLIPS:
            raise InputError(f"a flip is one of {', '.join(FLIPS)}, not {direction!r}")
        signs, size = FLIPS[direction], (self.height, self.width)
        shift = (self.width * (signs[0] < 0), self.height * (signs[1] < 0))
        return self._like(mask_geometry.place(self.packed, self._measures[1], size, shift, signs))

    def crop(self, box: Any) -> "CompactMasks":
        """Make an integer xyxy box the image. Where it reaches outside, this pads."""
        left, top, right, bottom = (int(value) for value in box)
        size = _size(bottom - top, right - left)
        packed = mask_geometry.place(self.packed, self._measures[1], size, (-left, -top))
        return CompactMasks(packed, *size)

    def opened(self, shape: str = "cross") -> "CompactMasks":
        """Erode, then dilate, by a 3x3 "cross" or "square". The image's edge does not erode."""
        return self._open_or_close(shape, close=False)

    def closed(self, shape: str = "cross") -> "CompactMasks":
        """Dilate, then erode, by a 3x3 "cross" or "square". The image's edge does not erode."""
        return self._open_or_close(shape, close=True)

    def despeckled(self, share: float = 0.011, image_share: float = 0.002) -> "CompactMasks":
        """Fill the holes and drop the parts that are under both shares: of their mask, and of the
        image. A mask's largest part stays."""
        limits = np.minimum(share * self.areas, image_share * self.height * self.width)
        return self._like(despeckle(self.packed, np.ceil(limits)))

    def sample(self, index: ArrayLike, windows: ArrayLike, size: int) -> np.ndarray:
        """Return the share of each cell of window k that mask `index[k]` covers.

        Returns:
            (K, size, size) float32. Nothing is covered outside the image.
        """
        chosen = _positions(index, len(self))
        return mask_windows.sample(self.packed, chosen, checked_windows(windows, len(chosen)), size)

    def intersections(self, other: "CompactMasks") -> np.ndarray:
        """Return the (N, len(other)) int64 pixels that each pair shares."""
        self._check_size(other)
        i, j = mask_overlap.overlapping_boxes(self._measures[1], other._measures[1])
        pixels = np.zeros((len(self), len(other)), np.int64)
        pixels[i, j] = mask_overlap.paired_intersections(self.packed, other.packed, i, j)
        return pixels

    def iou(self, other: "CompactMasks") -> np.ndarray:
        """Return the (N, len(other)) float64 IoU of each pair; 0 for two empty masks."""
        pixels = self.intersections(other)
        return pixels / np.maximum(self.areas[:, None] + other.areas - pixels, 1)

    def paired_iou(self, other: "CompactMasks", i: ArrayLike, j: ArrayLike) -> np.ndarray:
        """Return the (K,) float64 IoU of each `self[i[k]]` with `other[j[k]]`."""
        self._check_size(other)
        ours, theirs = _positions(i, len(self)), _positions(j, len(other))
        if len(ours) != len(theirs):
            raise InputError(f"cannot pair {len(ours)} masks with {len(theirs)}")
        pixels = mask_overlap.paired_intersections(self.packed, other.packed, ours, theirs)
        return pixels / np.maximum(self.areas[ours] + other.areas[theirs] - pixels, 1)

    def nms(self, scores: ArrayLike, iou_threshold: float, limit: int | None = None) -> np.ndarray:
        """Drop each mask whose IoU with a better, kept one is above the threshold.

        Returns:
            The positions of at most `limit` kept masks, best first. The earlier wins a tie.
        """
        _, order, count = self._rank(scores, limit)
        masks = self.packed, *self._measures, mask_overlap.empty_cells(self._measures[1])
        return mask_overlap.nms(*masks, order, float(iou_threshold), count)

    def soft_nms(
        self, scores: ArrayLike, sigma: float | None, limit: int | None = None, above: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the best mask, scale the other scores by `exp(-IoU**2 / sigma)`, and repeat.

        Where the IoU is `above` a threshold they are also scaled by `1 - IoU`, and without a sigma
        by that alone.

        Returns:
            The positions of at most `limit` masks, best first, and their new float32 scores.
            The earlier wins a tie.
        """
        values, order, count = self._rank(scores, limit)
        if not (sigma is None or sigma > 0) or (values < 0).any():
            raise InputError("soft NMS needs a positive sigma and scores that are not negative")
        masks = self.packed, *self._measures, mask_overlap.empty_cells(self._measures[1])
        kept = mask_overlap.soft_nms(*masks, order, values, float(sigma or 0), float(above), count)
        return kept, values[kept].astype(np.float32)

    def _rank(self, scores: ArrayLike, limit: int | None) -> tuple[np.ndarray, np.ndarray, int]:
        values = np.asarray(scores).astype(np.float64)
        if values.shape != (len(self),) or not np.isfinite(values).all():
            raise InputError(f"{len(self)} masks need as many finite scores, got {values.shape}")
        count = len(self) if limit is None else max(0, min(int(limit), len(self)))
        return values, np.argsort(-values, kind="stable"), count

    def _open_or_close(self, shape: str, close: bool) -> "CompactMasks":
        if shape not in ("cross", "square"):
            raise InputError(f"the shape is 'cross' or 'square', not {shape!r}")
        arguments = self.packed, self._measures[1], self.height, self.width
        return self._like(
            morphology.open_or_close(*arguments, close=close, square=shape != "cross")
        )

    def _like(self, packed: Packed) -> "CompactMasks":
        return CompactMasks(packed, self.height, self.width)

    def _check_size(self, other: "CompactMasks") -> None:
        if (self.height, self.width) != (other.height, other.width):
            raise InputError(f"{self} and {other} belong to images of different sizes")


def _size(height: int, width: int) -> tuple[int, int]:
    if height < 1 or width < 1 or int(height) * int(width) > MAX_PIXELS:
        raise InputError(f"masks cannot have a size of {width}x{height} pixels")
    return int(height), int(width)


def _positions(index: ArrayLike, count: int) -> np.ndarray:
    positions = np.require(index, np.int64, ["C", "W"])
    if positions.ndim != 1 or ((positions < 0) | (positions >= count)).any():
        raise InputError(f"expected a list of positions in [0, {count})")
    return positions


def checked_windows(windows: ArrayLike, count: int) -> np.ndarray:
    """(count, 4) finite float64, as the kernels take them."""
    boxes = np.require(windows, np.float64, ["C", "W"])
    if (count or boxes.size) and (boxes.shape != (count, 4) or not np.isfinite(boxes).all()):
        raise InputError(f"windows must be finite and of shape ({count}, 4), got {boxes.shape}")
    return boxes.reshape(count, 4)
