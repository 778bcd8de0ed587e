"""Compact masks in the shape that mmdet expects of `BitmapMasks`."""

from collections.abc import Iterator, Sequence
from typing import Any

import mmcv
import numpy as np
import torch
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import BitmapMasks, PolygonMasks

from sampfx.errors import InputError
from sampfx.io.annotations.outlines import to_rle
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import GRADE, LABELLED


class LazyMasks(BitmapMasks):
    """`BitmapMasks` that slice, join, resize, flip, pad and crop without turning dense.

    `to_ndarray`, `to_tensor`, `numpy` and iteration give dense copies. Reading `masks`, as the
    remaining transforms do, makes the object itself dense, because they may write into it.
    Resizing is always bilinear between pixel centres: mmdet's nearest neighbour shifts a mask.

    Args:
        grades: (N,) of the type `GRADE`, where some masks are model labels. They travel with the
            masks, since those are what every transform selects when it drops an object.
    """

    grades: np.ndarray | None = None

    def __init__(self, compact: CompactMasks, grades: np.ndarray | None = None) -> None:
        self._stored: CompactMasks | np.ndarray = compact
        self.grades = grades
        self.height = compact.height
        self.width = compact.width

    @property
    def compact(self) -> CompactMasks:
        if isinstance(self._stored, CompactMasks):
            return self._stored
        return CompactMasks.from_dense(self._stored)

    @property
    def masks(self) -> np.ndarray:
        if isinstance(self._stored, CompactMasks):
            self._stored = self.to_ndarray()
        return self._stored

    @masks.setter
    def masks(self, dense: np.ndarray) -> None:
        self._stored = dense

    @property
    def areas(self) -> np.ndarray:
        return self.compact.areas

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return f"LazyMasks(num_masks={len(self)}, height={self.height}, width={self.width})"

    def __getitem__(self, index: Any) -> "LazyMasks":
        if isinstance(index, torch.Tensor):
            index = index.cpu().numpy()
        if isinstance(self._stored, CompactMasks):
            chosen = self._stored[index]
        else:
            chosen = CompactMasks.from_dense(
                self._stored[index].reshape(-1, self.height, self.width)
            )
        grades = None if self.grades is None else self.grades[index].reshape(-1)
        return (_EncodedMask if isinstance(index, int) else LazyMasks)(chosen, grades)

    def __iter__(self) -> Iterator[np.ndarray]:
        compact = self.compact
        return (compact[n].to_dense()[0].view(np.uint8) for n in range(len(compact)))

    @classmethod
    def cat(cls, masks: Sequence[BitmapMasks]) -> "LazyMasks":
        grades = np.concatenate([*map(grades_of, masks)])
        return LazyMasks(CompactMasks.cat([*map(as_compact, masks)]), grades)

    def rescale(self, scale: Any, interpolation: str = "bilinear") -> "LazyMasks":
        width, height = mmcv.rescale_size((self.width, self.height), scale)
        return self.resize((height, width))

    def resize(self, out_shape: Sequence[int], interpolation: str = "bilinear") -> "LazyMasks":
        return self._graded(self.compact.resize(*out_shape))

    def flip(self, flip_direction: str = "horizontal") -> "LazyMasks":
        return self._graded(self.compact.flip(flip_direction))

    def pad(self, out_shape: Sequence[int], pad_val: int = 0) -> BitmapMasks:
        if pad_val:
            return self._graded(super().pad(out_shape, pad_val))
        return self.expand(out_shape[0], out_shape[1], 0, 0)

    def expand(self, expanded_h: int, expanded_w: int, top: int, left: int) -> "LazyMasks":
        return self._graded(self.compact.crop((-left, -top, expanded_w - left, expanded_h - top)))

    def crop(self, bbox: np.ndarray) -> "LazyMasks":
        left, top, right, bottom = np.clip(bbox, 0, [self.width, self.height] * 2)
        return self._graded(
            self.compact.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
        )

    def translate(self, *args: Any, **kwargs: Any) -> "LazyMasks":
        return self._graded(super().translate(*args, **kwargs))

    def shear(self, *args: Any, **kwargs: Any) -> "LazyMasks":
        return self._graded(super().shear(*args, **kwargs))

    def rotate(self, *args: Any, **kwargs: Any) -> "LazyMasks":
        return self._graded(super().rotate(*args, **kwargs))

    def get_bboxes(self, dst_type: str = "hbox") -> Any:
        return HorizontalBoxes(self.compact.boxes).convert_to(dst_type)

    def to_ndarray(self) -> np.ndarray:
        if isinstance(self._stored, CompactMasks):
            return self._stored.to_dense().view(np.uint8)
        return self._stored

    def to_tensor(self, dtype: torch.dtype, device: torch.device | str) -> torch.Tensor:
        return torch.tensor(self.to_ndarray(), dtype=dtype, device=device)

    def numpy(self) -> np.ndarray:
        """Return (N, H, W) bool, like the tensor that `DumpDetResults` takes predictions for."""
        return self.compact.to_dense()

    def _graded(self, moved: Any) -> "LazyMasks":
        return LazyMasks(as_compact(moved), self.grades)


class _EncodedMask(LazyMasks, dict):
    """`masks[i]`: a set of one mask, as in `BitmapMasks`, that is also that mask's RLE.

    mmdet's `CocoMetric` and `LVISMetric` take predicted masks that are no tensor for a list of
    RLEs, and write each item to JSON.
    """

    def __init__(self, compact: CompactMasks, grades: np.ndarray | None = None) -> None:
        LazyMasks.__init__(self, compact, grades)
        dict.update(self, compact.to_rles()[0])

    def __getitem__(self, index: Any) -> Any:
        return (
            dict.__getitem__(self, index) if isinstance(index, str) else super().__getitem__(index)
        )

    def __reduce__(self) -> tuple[type, tuple]:
        return _EncodedMask, (self.compact, self.grades)


def grades_of(masks: Any) -> np.ndarray:
    """(N,) of the type `GRADE`. Masks that carry none are people's labels."""
    grades = getattr(masks, "grades", None)
    return np.array([LABELLED] * len(masks), GRADE) if grades is None else grades


def as_compact(masks: Any) -> CompactMasks:
    """Convert any masks that mmdet passes about.

    Args:
        masks: `LazyMasks`, `BitmapMasks`, `PolygonMasks`, an (N, H, W) tensor or array in which
            everything but zero is set, a list of RLEs, or `CompactMasks`.
    """
    if isinstance(masks, CompactMasks):
        return masks
    if isinstance(masks, LazyMasks):
        return masks.compact
    if isinstance(masks, BitmapMasks):
        return CompactMasks.from_dense(masks.masks)
    if isinstance(masks, PolygonMasks):
        size = masks.height, masks.width
        return CompactMasks.from_rles([to_rle(parts, *size) for parts in masks.masks], *size)
    if isinstance(masks, torch.Tensor):
        return CompactMasks.from_dense(masks.detach().bool().cpu().numpy())
    if isinstance(masks, np.ndarray):
        return CompactMasks.from_dense(masks)
    if isinstance(masks, list):
        return CompactMasks.from_rles(masks)
    raise InputError(f"cannot read masks from a {type(masks).__name__}")
