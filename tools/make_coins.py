"""Write the tutorial's photographs of coins on gravel, and two rounds of annotations for them.

Both the coins and the gravel are cut out of scikit-image's samples.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data, filters, segmentation

from sampfx.io.annotations.conversion import Conversion
from sampfx.structures.masks import CompactMasks

HEIGHT, WIDTH, CELL = 320, 480, 80
TINTS = {"gold": (1.25, 1.0, 0.45), "silver": (1.1, 1.15, 1.25)}
GRAVEL_TINT = 0.85, 0.78, 0.68
# The photographs of each annotation file. The last two have no annotations.
ROUNDS, PHOTOS = {"first": (1, 2), "second": (3, 4)}, 6


def cut_coins() -> list[tuple[np.ndarray, np.ndarray]]:
    """The grey pixels and the mask of each of the 24 coins."""
    grey = data.coins()
    markers = np.select([grey < 30, grey > 150], [1, 2])
    filled = ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(grey), markers) == 2)
    labels = ndimage.label(ndimage.binary_opening(filled, iterations=3))[0]
    return [(grey[box], labels[box] == n) for n, box in enumerate(ndimage.find_objects(labels), 1)]


def scatter(coins: list, random: np.random.Generator) -> tuple[np.ndarray, list[dict]]:
    """A photograph and its annotations. Each coin lies somewhere in a cell of its own."""
    gravel = np.rot90(data.gravel(), random.integers(4)).repeat(2, 0).repeat(2, 1)
    top, left = random.integers(500, size=2)
    ground = ndimage.gaussian_filter(gravel[top : top + HEIGHT, left : left + WIDTH], 0.8)
    pixels, objects = ground[..., None] * GRAVEL_TINT, []
    cells = [(y, x) for y in range(0, HEIGHT, CELL) for x in range(0, WIDTH, CELL)]
    for corner in random.permutation(cells)[: random.integers(8, 14)]:
        (grey, inside), kind = coins[random.integers(len(coins))], random.integers(len(TINTS))
        top, left = corner + random.integers(1, CELL - np.array(grey.shape))
        mask = np.zeros((HEIGHT, WIDTH), bool)
        mask[top : top + len(inside), left : left + inside.shape[1]] = inside
        pixels[mask] = grey[inside, None] * [*TINTS.values()][kind]
        shape = {"bbox": [int(left), int(top), *inside.shape[::-1]], "area": int(inside.sum())}
        (rle,) = CompactMasks.from_dense(mask[None]).to_rles()
        objects.append({"category_id": int(kind) + 1, "segmentation": rle, **shape})
    return pixels.clip(0, 255).astype(np.uint8), objects


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for photos/, first.json and second.json")
    folder, coins, random = parser.parse_args().folder, cut_coins(), np.random.default_rng(0)
    (photos := folder / "photos").mkdir(parents=True, exist_ok=True)
    objects = {}
    for number in range(1, PHOTOS + 1):
        pixels, objects[number] = scatter(coins, random)
        Image.fromarray(pixels).save(photos / f"{number}.png")
        print(f"{photos}/{number}.png: {len(objects[number])} coins")
    for name, numbers in ROUNDS.items():
        found = Conversion(photos, categories=dict(enumerate(TINTS, 1)))
        for number in numbers:
            found.add(photos / f"{number}.png", (HEIGHT, WIDTH), objects[number])
        found.write(folder / f"{name}.json")


if __name__ == "__main__":
    main()
