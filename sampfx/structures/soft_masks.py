"""Masks before their threshold, on the host. Shapes: N masks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sampfx.ops.grids import Grids, stacked
from sampfx.ops.masks import mask_windows
from sampfx.structures.masks import CompactMasks, checked_windows


@dataclass(frozen=True)
class SoftMasks:
    """Grids of logits, each of its own shape, stretched over (N, 4) xyxy windows.

    Attributes:
        levels: (N,) the level of the pyramid, or the superpixel map, that each belongs to.
    """

    windows: np.ndarray
    levels: np.ndarray
    grids: Grids

    @classmethod
    def of(cls, windows: np.ndarray, levels: np.ndarray, logits: np.ndarray) -> "SoftMasks":
        """From (N, R, C) logits."""
        return cls(checked_windows(windows, len(logits)), levels.astype(np.int64), stacked(logits))

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: Any) -> "SoftMasks":
        chosen, (values, starts, shapes) = np.arange(len(self))[index], self.grids
        grids = Grids(values, starts[chosen], shapes[chosen])
        return SoftMasks(self.windows[chosen], self.levels[chosen], grids)

    def replaced(self, index: np.ndarray, grids: Grids, windows: np.ndarray) -> "SoftMasks":
        """The same masks in the same order, with other grids and windows at these positions."""
        new = self[:]
        new.windows[index], new.grids.shapes[index] = windows, grids.shapes
        new.grids.starts[index] = grids.starts + len(self.grids.values)
        values = np.concatenate([self.grids.values, grids.values])
        return replace(new, grids=new.grids._replace(values=values))

    def scaled(self, factors: np.ndarray) -> "SoftMasks":
        """In other pixels: the windows times (4,) factors."""
        return replace(self, windows=self.windows * factors)

    def paste(self, size: tuple[int, int], threshold: float = 0.5) -> CompactMasks:
        """The pixels of a (height, width) grid whose probability is above the threshold."""
        logit = float(np.log(threshold / (1 - threshold)))
        return CompactMasks(mask_windows.paste(self.grids, self.windows, *size, logit), *size)
