"""AIoU by object size: our FH and the papers', beside ETPS and EA-ETPS.

Each object takes the best of five maps, as in the thesis' table 7.6.
"""

import argparse
from collections import defaultdict

import cv2
import numpy as np

from sampfx.evaluation.outlines import achievable_ious
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image
from sampfx.ops.superpixels.regions import resize_labels
from sampfx.superpixels import Scene, segment_stack

COUNTS = [8000, 4000, 2000, 1000, 500]
AREAS = 0, 10**2, 32**2, np.inf
# The authors' settings for S8, S16, S32, S64 and S128, on half of their input's longer side.
RELEASED = {
    "scales": [10, 60, 120, 30, 10],
    "min_sizes": [10, 15, 30, 90, 180],
    "sigma": [1, 0, 0, 1, 0],
}
HALF_SIDE = 512
# Each row's method, whether it sees the halved image, and its parameters.
ROWS = {
    "The papers' FH, 512 pixels": ("fh", True, RELEASED),
    "Our FH, 512 pixels": ("fh", True, {}),
    "ETPS, 512 pixels": ("etps", True, {}),
    "Our FH": ("fh", False, {}),
    "ETPS": ("etps", False, {}),
    "EA-ETPS": ("ea-etps", False, {"surplus": 1, "coarsest": 0.3}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", help="a COCO or LVIS file")
    annotations = read_annotations(parser.parse_args().annotations)
    ious, areas = defaultdict(list), []
    for image, path in zip(annotations.images, locate_images(annotations, []), strict=True):
        rgb, objects = read_image(path), image.masks()[~image.crowds]
        factor = HALF_SIDE / max(rgb.shape)
        scenes = Scene(rgb), Scene(cv2.resize(rgb, None, None, factor, factor, cv2.INTER_AREA))
        areas.extend(objects.areas)
        for name, (method, is_halved, settings) in ROWS.items():
            maps = segment_stack(scenes[is_halved], method, COUNTS, **settings)
            ious[name].extend(
                achievable_ious(objects, (resize_labels(m, rgb.shape[:2]) for m in maps))
            )
    sizes = np.digitize(areas, AREAS) - 1
    print("Objects of each size:", np.bincount(sizes))
    for name, values in ious.items():
        means = np.mean(values), *np.bincount(sizes, values) / np.bincount(sizes)
        print(f"| {name} |", " | ".join(f"{mean:.3f}" for mean in means), "|")
