"""Write a small COCO data set of generated shapes, for the tutorials."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from sampfx.datasets.shapes import ShapesDataset
from sampfx.io.annotations.conversion import Conversion

SIZE = 192, 256


def write_part(root: Path, part: str, length: int, seed: int) -> None:
    """The images go into `root/images`, and their annotations into `root/PART.json`."""
    shapes = ShapesDataset(length, SIZE, object_sizes=(36, 100), objects=(3, 6), seed=seed)
    found = Conversion(root / "images", categories={1: "shape"})
    found.root.mkdir(parents=True, exist_ok=True)
    for index in range(length):
        sample, path = shapes[index], found.root / f"{part}_{index}.png"
        cv2.imwrite(str(path), sample["img"])
        found.add(path, SIZE, map(annotation, sample["instances"]))
    found.write(root / f"{part}.json")
    print(f"{len(found.objects)} objects in {length} images: {root / part}.json")


def annotation(instance: dict) -> dict:
    left, top, right, bottom = instance["bbox"]
    return {
        "category_id": 1,
        "bbox": [left, top, right - left, bottom - top],
        "area": instance["area"],
        "segmentation": [np.asarray(part).tolist() for part in instance["mask"]],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for images/, train.json and test.json")
    folder = parser.parse_args().folder
    write_part(folder, "train", length=100, seed=0)
    write_part(folder, "test", length=8, seed=1)
