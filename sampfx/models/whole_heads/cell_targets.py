"""Which whole object owns each cell. Shapes: B images of P cells; G objects in all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sampfx.models.whole_heads.cell_network import CELL, KEY_STRIDE
from sampfx.ops.threads import thread_map
from sampfx.structures.objects import GRADE, Objects

# A cell belongs to an object that covers this share of it.
MIN_SHARE = 0.4


@dataclass(frozen=True)
class CellTargets:
    """The whole objects of a batch that are large enough. Object 0 is empty: the background.

    Attributes:
        grades: (G,), and `areas` likewise.
        shares: (G, rows, columns) how much each covers of the cells of the keys.
        owners: (B, P) the object of each cell.
        known: (B, P) bool, false for a cell on a crowd, which is neither object nor background.
    """

    grades: np.ndarray
    areas: np.ndarray
    shares: np.ndarray
    owners: np.ndarray
    known: np.ndarray

    @classmethod
    def of(
        cls, objects: Sequence[Objects], rows: int, columns: int, min_side: float
    ) -> "CellTargets":
        """For keys of so many rows and columns."""
        of_image = partial(_of_image, rows=rows, columns=columns, min_side=min_side)
        grades, areas, shares, owners, known = zip(*thread_map(of_image, objects), strict=True)
        starts = np.cumsum([0, *map(len, grades[:-1])])[:, None]
        return cls(
            np.concatenate([np.zeros(1, GRADE), *grades]),
            np.concatenate([[0], *areas]),
            np.concatenate([np.zeros((1, rows, columns), np.float32), *shares]),
            np.where(owners, starts + owners, 0),
            np.stack(known),
        )

    def draw(self, count: int) -> np.ndarray:
        """(B, count) cells: owned ones, as far as there are any.

        A large object gets more than a small one, but far less than by its area.
        """
        weights = self.grades["whole"] * (0.3 + 0.7 * self.grades["named"]) * self.areas**0.3
        cells = np.bincount(self.owners.ravel(), minlength=len(weights)).clip(1)
        luck = (weights / cells)[self.owners] / np.random.exponential(size=self.owners.shape)
        return np.argsort(-luck, 1)[:, :count]


def _of_image(objects: Objects, rows: int, columns: int, min_side: float) -> tuple[np.ndarray, ...]:
    """The fields of one image, without the empty object. Its owners count from 1."""
    index = np.flatnonzero((objects.grades["whole"] > 0) & (objects.areas >= min_side**2))
    grades, areas = objects.grades[index], objects.areas[index]
    side = max(rows, columns)
    squares = np.tile([0, 0, KEY_STRIDE * side, KEY_STRIDE * side], (len(index), 1))

    def shares_at(step: int) -> np.ndarray:
        shares = objects.masks.sample(index, squares, side // step)
        return shares[:, : rows // step, : columns // step]

    coarse = shares_at(CELL // KEY_STRIDE)
    corners = CELL * np.indices(coarse.shape[1:]).reshape(2, -1).T[:, ::-1]
    owners = _owners(coarse.reshape(-1, len(corners)), areas, grades["whole"])
    crowded = objects.in_crowd(np.hstack([corners, corners + CELL]))
    return grades, areas, shares_at(1), owners, (owners > 0) | ~crowded


def _owners(shares: np.ndarray, areas: np.ndarray, sureness: np.ndarray) -> np.ndarray:
    """(P,) the object of each cell from 1, or 0, from the (G, P) shares that objects cover.

    Of two objects on one cell the smaller has the advantage, so a thing upon another has cells too.
    """
    claims = shares * (shares >= MIN_SHARE) * (sureness * areas**-0.15)[:, None]
    return np.vstack([np.zeros(shares.shape[1]), claims]).argmax(0)
