"""The whole `sampfx analyze` command beside pycocotools' scoring, and the loss to polygons.

Usage: python tools/benchmarks/analysis.py ANNOTATIONS [RESULTS] [--images FOLDER]

Times are CPU seconds. Without RESULTS, 1,000 proposals an image are generated as in scoring.py.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scoring import COCO, COCOeval, peer, proposals, write_truth

from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.outlines import to_rle
from sampfx.io.annotations.writing import coco_annotations
from sampfx.io.results.writing import write_results
from sampfx.structures.masks import CompactMasks


def round_trips(image):
    """Yield the IoU of each annotated object with its exported polygons, and their corners."""
    masks = image.masks()
    masks = masks[masks.areas > 0]
    ones = np.ones(len(masks))
    for n, item in enumerate(coco_annotations(image, ones, ones, masks.boxes, masks)):
        filled = CompactMasks.from_rles([to_rle(item["segmentation"], image.height, image.width)])
        yield masks[n].iou(filled).item(), sum(map(len, item["segmentation"])) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("results", nargs="?", type=Path)
    parser.add_argument("--images", type=Path)
    args = parser.parse_args()
    random, images = np.random.default_rng(0), read_annotations(args.annotations).images
    with tempfile.TemporaryDirectory() as folder:
        results, truth = args.results or Path(folder, "results.json"), Path(folder, "truth.json")
        write_truth(truth, args.annotations, random)
        if not args.results:
            write_results(results, (proposals(image, random) for image in images))
        start = time.process_time()
        peer(COCO, COCOeval, results, truth)
        theirs = time.process_time() - start
        command = [sys.executable, "-m", "sampfx", "analyze", results, "-o", folder]
        command += ["--annotations", args.annotations]
        command += ["--images", args.images] if args.images else []
        start = sum(os.times()[2:4])
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        ours = sum(os.times()[2:4]) - start
    print(f"{len(images)} images: report {ours:.1f} s, pycocotools {theirs:.1f} s")
    ious, corners = np.array([pair for image in images for pair in round_trips(image)]).T
    print(f"{len(ious)} objects as polygons: mean IoU {ious.mean():.4f}, least {ious.min():.3f}")
    print(f"median {np.median(corners):.0f} corners, most {corners.max():.0f}")


if __name__ == "__main__":
    main()
