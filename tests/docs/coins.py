"""scikit-image's photograph of 24 coins and variants of it, with masks that no model has made."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data, filters, segmentation

from sampfx.structures.masks import CompactMasks

_SAVED = {}


@dataclass(frozen=True)
class Scene:
    """(H, W) grey `pixels`, and their `labels`: 0 on the ground, and a number for each coin."""

    pixels: np.ndarray
    labels: np.ndarray

    @property
    def masks(self):
        return CompactMasks.from_dense(self.labels == np.unique(self.labels)[1:, None, None])

    @property
    def coarse_masks(self):
        """Each drawn in 5 by 5 blocks of its box."""
        masks = self.masks
        blocks = [masks[[n]].crop(box).resize(5, 5).to_dense() for n, box in enumerate(masks.boxes)]
        grown = np.concatenate(blocks).repeat(12, axis=1).repeat(12, axis=2)
        return CompactMasks.paste(np.float32(grown), masks.boxes, *self.labels.shape)

    def changed(self, function):
        return Scene(*(np.ascontiguousarray(function(x)) for x in (self.pixels, self.labels)))

    def with_tiles_over(self, *numbers):
        """Square tiles lie in the place of these coins: objects too, but not wanted ones."""
        pixels, labels = self.pixels.copy(), self.labels.copy()
        for number in numbers:
            rows, columns = ndimage.find_objects(self.labels)[number - 1]
            window = np.s_[rows.start - 2 : rows.stop + 2, columns.start - 2 : columns.stop + 2]
            pixels[window], labels[window] = 230, 0
        return Scene(pixels, labels)

    def twice(self):
        """Beside its mirror image."""
        mirrored = np.where(self.labels, self.labels + self.labels.max(), 0)[:, ::-1]
        return Scene(
            np.hstack([self.pixels, self.pixels[:, ::-1]]), np.hstack([self.labels, mirrored])
        )


@cache
def coins():
    """Segmented by the watershed, as in scikit-image's tutorial."""
    pixels = data.coins()
    markers = np.select([pixels < 30, pixels > 150], [1, 2])
    filled = ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(pixels), markers) == 2)
    labels, count = ndimage.label(ndimage.binary_opening(filled, iterations=3))
    assert count == 24
    return Scene(pixels, labels.astype(np.uint8))


def save_photograph(scene, path):
    Image.fromarray(scene.pixels).save(path, quality=95)
    _SAVED[path.read_bytes()] = scene


def scene_in(path):
    """That of any copy of a saved photograph."""
    return _SAVED[Path(path).read_bytes()]


def assert_covered(wanted, found):
    assert wanted.iou(found).max(axis=1).min() > 0.8


def assert_one_each(wanted, found):
    assert len(found) == len(wanted)
    assert_covered(wanted, found)


def assert_shows_a_refined_coin(path):
    """The last of three panels keeps the coin in its middle, and darkens the rest."""
    photograph, _, refined = np.array_split(np.asarray(Image.open(path).convert("L"))[-300:], 3, 1)
    middle, corner = np.s_[80:120, 180:220], np.s_[-20:, 20:40]
    assert refined[middle].mean() > 0.9 * photograph[middle].mean()
    assert refined[corner].mean() < 0.5 * photograph[corner].mean()


def assert_superpixels_fit(labels, count=None):
    """Nearly all of them lie on one side of the coins' outlines."""
    is_coin = coins().labels > 0
    shares = np.bincount(labels.ravel(), is_coin.ravel()) / np.bincount(labels.ravel()).clip(1)
    assert ((shares > 0.5)[labels] == is_coin).mean() > 0.95
    assert count is None or 0.7 < len(np.unique(labels)) / count < 1.3


def coins_of_five_sizes():
    """One coin at widths from 6 to 70 pixels, so that a small picture has one for every level."""
    window = ndimage.find_objects(coins().labels)[0]
    pixels, labels = np.full((72, 128), 60, np.uint8), np.zeros((72, 128), np.uint8)
    places = (1, 1, 70), (0, 76, 44), (44, 72, 28), (50, 102, 14), (54, 120, 6)
    for number, (top, left, side) in enumerate(places, 1):
        coin, mask = (
            np.asarray(Image.fromarray(plane).resize((side, side)))
            for plane in (coins().pixels[window], coins().labels[window] == 1)
        )
        place = np.s_[top : top + side, left : left + side]
        pixels[place][mask], labels[place][mask] = coin[mask], number
    return Scene(pixels, labels)
