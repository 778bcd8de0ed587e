"""AR on mosaics of 16 photographs, beside that of the photographs alone with the same budget.

Usage: python tools/benchmarks/tiling.py ANNOTATIONS [--mosaics N] [--tiles PIXELS...]
"""

import argparse
import time
from dataclasses import replace

import numpy as np

import sampfx
from sampfx.evaluation.matches import ImageProposals
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import AnnotatedImage, read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image

GRID, CELL, BUDGETS = 4, 640, (10, 100, 1000)


def mosaic(cases):
    """Put each (annotated image, pixels) in the corner of a cell, at its own size, on grey."""
    side, objects = GRID * CELL, []
    pixels = np.full((side, side, 3), 114, np.uint8)
    for index, (image, photo) in enumerate(cases):
        top, left = CELL * (index // GRID), CELL * (index % GRID)
        pixels[top : top + image.height, left : left + image.width] = photo
        rles = image.masks().crop((-left, -top, side - left, side - top)).to_rles()
        boxes = image.boxes + (left, top) * 2
        for item, rle, box in zip(image.objects, rles, boxes, strict=True):
            objects.append(replace(item, segmentation=rle, box=tuple(box)))
    return AnnotatedImage(cases[0][0].id, "mosaic", side, side, objects), pixels


def measure(proposer, cases, scorer):
    """The figures, and the CPU seconds that proposing took."""
    scores, seconds = [], 0.0
    proposer(cases[0][1][:64, :256])  # loads the compiled kernels
    for image, pixels in cases:
        start = time.process_time()
        found = proposer(pixels)
        seconds += time.process_time() - start
        proposals = ImageProposals(image, found.scores, found.compact, found.boxes.astype(float))
        scores.append(scorer.score_image(proposals))
    return scorer.figures(scores).summary(), seconds


def read_cases(annotations, choose):
    """The (annotated image, pixels) at the positions that `choose` picks from the images."""
    annotations = read_annotations(annotations)
    paths = locate_images(annotations)
    return [(annotations.images[i], read_image(paths[i])) for i in choose(annotations.images)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("annotations")
    parser.add_argument("--mosaics", type=int, default=1, help="made of the file's first images")
    parser.add_argument("--tiles", type=int, nargs="+", default=[640, 896])
    args, count = parser.parse_args(), GRID**2
    photos = read_cases(args.annotations, lambda images: range(count * args.mosaics))
    mosaics = [mosaic(photos[start : start + count]) for start in range(0, len(photos), count)]
    print(sum((~image.crowds).sum() for image, _ in photos), "objects")

    alone, seconds = measure(sampfx.Proposer(), photos, Scorer(BUDGETS))
    print("one by one", *(f"{alone[f'AR@{n}']:.3f}" for n in BUDGETS), f"{seconds:.0f} s")
    for tile in args.tiles:
        # Without tiles the model keeps its own budget of 1000, so only the first figure is even.
        proposer = sampfx.Proposer(tile=tile, top=count * BUDGETS[-1] if tile else None)
        figures, seconds = measure(proposer, mosaics, Scorer([count * n for n in BUDGETS]))
        pairs = [(figures[f"AR@{count * n}"], alone[f"AR@{n}"]) for n in BUDGETS]
        print(f"tile {tile}", *(f"{a:.3f} ({a / b:.0%})" for a, b in pairs), f"{seconds:.0f} s")


if __name__ == "__main__":
    main()
