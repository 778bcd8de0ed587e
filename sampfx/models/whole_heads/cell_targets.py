"""Which whole object owns each cell of an image. Shapes: G objects; P cells."""

from dataclasses import dataclass

import numpy as np

from sampfx.models.task_modules.samplers import draw
from sampfx.models.whole_heads.cell_network import CELL, KEY_STRIDE
from sampfx.structures.objects import Objects

# A cell belongs to an object that covers this share of it.
MIN_SHARE = 0.4


@dataclass(frozen=True)
class CellTargets:
    """The whole objects of one image that are large enough, on the host.

    Attributes:
        grades: (G,), and `areas` likewise.
        shares: (G, rows, columns) how much each covers of the cells of the keys.
        cell_shares: (G, P) the same of the coarse cells.
        owners: (P,) the object of each cell, or -1.
        known: (P,) bool, false for a cell on a crowd, which is neither object nor background.
    """

    grades: np.ndarray
    areas: np.ndarray
    shares: np.ndarray
    cell_shares: np.ndarray
    owners: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, objects: Objects, rows: int, columns: int, min_side: float) -> "CellTargets":
        """For keys of so many rows and columns."""
        index = np.flatnonzero((objects.grades["whole"] > 0) & (objects.areas >= min_side**2))
        grades, areas, side = objects.grades[index], objects.areas[index], max(rows, columns)
        square = np.tile([0, 0, KEY_STRIDE * side, KEY_STRIDE * side], (len(index), 1))
        shares = objects.masks.sample(index, square, side)[:, :rows, :columns]
        step = CELL // KEY_STRIDE
        down, across = rows // step, columns // step
        coarse = (
            shares.reshape(-1, down, step, across, step).mean((2, 4)).reshape(-1, down * across)
        )
        owners = _owners(coarse, areas, grades["whole"])
        corners = CELL * np.mgrid[:down, :across].reshape(2, -1).T[:, ::-1]
        crowded = objects.in_crowd(np.hstack([corners, corners + CELL]))
        return cls(grades, areas, shares, coarse, owners, (owners >= 0) | ~crowded)

    def draw(self, count: int) -> np.ndarray:
        """Owned cells. A large object gets more than a small one, but far less than by its area."""
        owned = np.flatnonzero(self.owners >= 0)
        weights = self.grades["whole"] * (0.3 + 0.7 * self.grades["named"]) * self.areas**0.3
        cells = np.bincount(self.owners[owned], minlength=len(weights)).clip(1)
        chances = (weights / cells)[self.owners[owned]]
        return owned[draw(chances > 0, count, chances)]


def _owners(shares: np.ndarray, areas: np.ndarray, sureness: np.ndarray) -> np.ndarray:
    """(P,) the object of each cell or -1, from the (G, P) shares that objects cover of the cells.

    Of two objects on one cell the smaller has the advantage, so a thing upon another has cells too.
    """
    claims = shares * (shares >= MIN_SHARE) * (sureness * areas**-0.15)[:, None]
    return np.vstack([np.zeros(shares.shape[1]), claims]).argmax(0) - 1
