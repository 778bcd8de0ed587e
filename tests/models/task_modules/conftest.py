import numpy as np
import pytest

from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects


@pytest.fixture
def objects_of():
    """Filled boxes in an image of 256 x 256. `taught` gives the model-labelled ones a worth."""

    def filled(boxes):
        return CompactMasks.paste(np.ones((len(boxes), 1, 1)), np.reshape(boxes, (-1, 4)), 256, 256)

    def make(*boxes, crowds=(), taught=None):
        worth = np.array([(taught or {}).get(n, 1.0) for n in range(len(boxes))])
        is_taught = np.isin(range(len(boxes)), list(taught or {}))
        return Objects(
            np.reshape(boxes, (-1, 4)).astype(float),
            filled(boxes),
            is_taught,
            worth,
            filled(crowds),
        )

    return make
