import numpy as np
import pytest

from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import GRADE, LABELLED, Objects


@pytest.fixture
def objects_of():
    """Filled boxes in an image of 256 x 256. `taught` gives the model-labelled ones a weight."""

    def filled(boxes):
        return CompactMasks.paste(np.ones((len(boxes), 1, 1)), np.reshape(boxes, (-1, 4)), 256, 256)

    def make(*boxes, crowds=(), taught=None):
        weights = [(taught or {}).get(n) for n in range(len(boxes))]
        grades = np.array([LABELLED if w is None else (True, 0, w, w) for w in weights], GRADE)
        corners = np.reshape(boxes, (-1, 4)).astype(float)
        return Objects(corners, filled(boxes), grades, filled(crowds))

    return make
