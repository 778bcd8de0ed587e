"""Rich augmentation for a training that caches a frozen backbone's features."""

from collections.abc import Sequence

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmengine.dataset import Compose

from sampfx.io.digests import digest


@TRANSFORMS.register_module()
class Repeatable(BaseTransform):
    """Limits random transforms to a few outcomes for each image, so that features can be cached.

    A `FrozenBackbone` with a cache then runs only `outcomes` times for each image, however long the
    training is. Different images still get different outcomes.

    Args:
        transforms: The random transforms. They must use numpy's global generator, as mmdet's do.
        outcomes: The number of variants of each image. None makes a new one each time, which suits
            a training without a cache.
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
