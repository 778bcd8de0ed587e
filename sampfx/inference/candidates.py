"""What a model makes of one view, before its masks are ranked and refined. Shapes: N masks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sampfx.inference.proposals import Proposals
from sampfx.inference.ranking import Ranking
from sampfx.structures.frame import Size
from sampfx.structures.masks import CompactMasks


@dataclass(frozen=True)
class Candidates:
    """Of a detector that finishes its masks itself, only the first two fields are set.

    Attributes:
        coarse: In any order, with the network's own scores, on some grid of the view.
        input: The size at which the network saw the view.
        ranking: How the model ranks them.
        draw: Gives the refined masks at some positions, on a grid of any size.
        attention: (N,) the scores before a classifier, if the model has one.
        capacity: The number of masks that the budget has paid for, with those that came out empty.
    """

    coarse: Proposals
    input: Size
    ranking: Ranking | None = None
    draw: Callable[[np.ndarray, Size], CompactMasks] | None = None
    attention: np.ndarray | None = None
    capacity: int = 0

    @property
    def objectness(self) -> np.ndarray:
        """(N,) how surely each is an object of any kind."""
        return self.coarse.scores if self.attention is None else self.attention

    def drawn(self, size: Size, min_objectness: float = 0) -> Proposals:
        """All but the faint ones refined, on a grid of this size."""
        if self.draw is None:
            return self.coarse.resized(size)
        index = np.flatnonzero(self.objectness >= min_objectness)
        return self.coarse[index].with_masks(self.draw(index, size))

    def best(self, size: Size, limit: int) -> Proposals:
        """Rank them, and refine only those that are kept."""
        if self.ranking is None or self.draw is None:
            return self.drawn(size)
        kept, found = self.ranking(self.coarse, limit)
        return self.ranking.after_refinement(found.with_masks(self.draw(kept, size)))
