"""Rich augmentation for a training that caches a frozen backbone's features."""

from collections.abc import Sequence

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmengine.dataset import Compose

from sampfx.io.digests import digest


@TRANSFORMS.register_module()
class Repeatable(BaseTransform):
    """Random transforms that have only a few outcomes for each image, and others for the next.

    The backbone then runs `outcomes` times for an image, however long the training is.

    Args:
        transforms: They must draw from numpy's global generator, as mmdet's do.
        outcomes: None draws afresh each time, which suits a training without a cache.
    """

    def __init__(self, transforms: Sequence[dict], outcomes: int | None = 1) -> None:
        self.transforms, self.outcomes = Compose(transforms), outcomes

    def transform(self, results: dict) -> dict | None:
        if self.outcomes is None:
            return self.transforms(results)
        outcome = f"{results['img_id']} {np.random.randint(self.outcomes)}"
        state = np.random.get_state()
        np.random.seed(int(digest(outcome.encode())[:8], 16))
        try:
            return self.transforms(results)
        finally:
            np.random.set_state(state)
