"""Scenes of red and green discs, which are wanted, among blue squares, which are not."""

import json

import numpy as np
import pytest
from PIL import Image
from skimage import draw

from sampfx.structures.masks import CompactMasks

SIDE, CELL = 192, 64
COLOURS = {7: (210, 40, 40), 3: (40, 170, 50), None: (40, 60, 200)}
CATEGORIES = [{"id": 7, "name": "red"}, {"id": 5, "name": "unused"}, {"id": 3, "name": "green"}]


def scene(seed):
    """The image, and the category and mask of each disc."""
    random = np.random.default_rng(seed)
    image, discs = random.normal(215, 4, (SIDE, SIDE, 3)), []
    for cell, category in zip(random.permutation(9), [7, 3, None] * 2, strict=False):
        centre = (np.array(divmod(cell, 3)) + 0.5) * CELL + random.integers(-6, 7, 2)
        mask, radius = np.zeros((SIDE, SIDE), bool), random.integers(15, 23)
        if category is None:
            mask[draw.rectangle((centre - radius).astype(int), extent=2 * radius)] = True
        else:
            mask[draw.disk(centre, radius)] = True
            discs.append((category, mask))
        image[mask] = COLOURS[category]
    return image.astype(np.uint8), discs


@pytest.fixture(scope="session")
def write_scenes():
    def write(folder, seeds, change=lambda record: record):
        images, records = [], []
        for seed in seeds:
            image, discs = scene(seed)
            Image.fromarray(image).save(folder / f"{seed}.png")
            images.append({"id": seed, "file_name": f"{seed}.png", "height": SIDE, "width": SIDE})
            for category, mask in discs:
                compact = CompactMasks.from_dense(mask[None])
                left, top, right, bottom = compact.boxes[0].tolist()
                record = {"id": len(records), "image_id": seed, "category_id": category}
                record["bbox"] = [left, top, right - left, bottom - top]
                records.append(change(record | {"segmentation": compact.to_rles()[0]}))
        content = {"images": images, "annotations": records, "categories": CATEGORIES}
        (folder / "objects.json").write_text(json.dumps(content))
        return folder / "objects.json"

    return write


@pytest.fixture(scope="session")
def unseen():
    return scene(99)
