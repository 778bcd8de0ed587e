"""Fog, heavy cloud and raindrops on a window, imitated without learning (thesis 9.1.4).

Every image is (H, W, 3) uint8, in any order of channels.
"""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from sampfx.errors import InputError


def fog(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Brighten: colours in [0, 1] are raised to a power between 0.2 and 1."""
    table = 255 * np.linspace(0, 1, 256) ** random.uniform(0.2, 1)
    return cv2.LUT(image, table.round().astype(np.uint8))


def cloud(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Blend with the mean colour, which leaves between 0.2 and all of the contrast."""
    mean, contrast = np.array(cv2.mean(image)[:3]), random.uniform(0.2, 1)
    table = mean + contrast * (np.arange(256)[:, None, None] - mean)
    return cv2.LUT(image, table.round().astype(np.uint8))


def raindrops(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Blur 25 to 125 discs, each between 2 % and 10 % of the longer side across."""
    height, width = image.shape[:2]
    side, drops = max(height, width), np.zeros((height, width), np.uint8)
    for _ in range(random.integers(25, 125, endpoint=True)):
        centre = int(random.integers(width)), int(random.integers(height))
        cv2.circle(drops, centre, round(side * random.uniform(0.01, 0.05)), (1,), cv2.FILLED)
    return cv2.copyTo(cv2.GaussianBlur(image, (0, 0), 0.008 * side), drops, image.copy())


EFFECTS = {"fog": fog, "cloud": cloud, "raindrops": raindrops}


@TRANSFORMS.register_module()
class Weather(BaseTransform):
    """Adds simulated weather to the image, at a random strength. No object moves.

    Args:
        effects: The effects from which one is chosen: "fog", "cloud" and "raindrops". With an empty
            list, the image is unchanged.
        prob: The probability that an effect is applied.
        seed: Gives each `img_id` the same weather every time, for testing.
    """

    def __init__(
        self, effects: Sequence[str] = tuple(EFFECTS), prob: float = 1.0, seed: int | None = None
    ) -> None:
        if not set(effects) <= set(EFFECTS):
            raise InputError(f"effects is a list of {', '.join(EFFECTS)}; got {effects!r}")
        self.effects, self.prob, self.seed = list(effects), prob, seed

    def transform(self, results: dict) -> dict:
        if results["img"].dtype != np.uint8:
            raise InputError(f"Weather needs a uint8 image; got {results['img'].dtype}")
        if self.seed is None:  # mmengine seeds numpy's global generator in each worker
            random = np.random.default_rng(np.random.randint(2**31))
        else:
            image = zlib.crc32(repr(results.get("img_id")).encode())
            random = np.random.default_rng([self.seed, image])
        if self.effects and random.random() < self.prob:
            results["img"] = EFFECTS[random.choice(self.effects)](results["img"], random)
        return results
