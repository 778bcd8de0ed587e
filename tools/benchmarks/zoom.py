"""What the zoom costs and finds: on phone photographs, on a mosaic, and on fields of small discs.

Usage: python tools/benchmarks/zoom.py [--phone ANNOTATIONS] [--coco ANNOTATIONS] [--discs N...]

Times are CPU seconds from a file to RLE masks. A pass is one float32 ResNet-50 forward pass at
640x480.
"""

import argparse
import math
import time

import cv2
import numpy as np
import torch
import torchvision
from bench import resident
from tiling import GRID, mosaic

import sampfx
from sampfx.evaluation.matches import ImageProposals
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image

PITCH, RADIUS = 22, 7


def discs(count):
    """A square image with so many discs that do not touch, and their boxes."""
    random, across = np.random.default_rng(count), math.ceil(count**0.5)
    places = np.stack(np.divmod(np.arange(count), across), 1) * PITCH + PITCH
    places += random.integers(-2, 3, places.shape)
    image = random.normal(220, 3, ((across + 1) * PITCH,) * 2 + (3,)).astype(np.uint8)
    for place in places.tolist():
        cv2.circle(image, place, RADIUS, random.normal((150, 60, 50), 8).tolist(), -1, cv2.LINE_AA)
    return image, np.hstack([places - RADIUS, places + RADIUS + 1])


def cases_of(path, count=None):
    annotations = read_annotations(path)
    return list(zip(annotations.images, locate_images(annotations), strict=True))[:count]


def measure(name, proposer, cases, budgets=(100, 1000)):
    """Print the recall and the time of (annotated image, file or pixels). Returns the seconds."""
    scorer, scores, seconds = Scorer(budgets), [], 0.0
    proposer(discs(100)[0]).to_coco()  # loads the compiled kernels
    for image, source in cases:
        start = time.process_time()
        (found := proposer(source)).to_coco()
        seconds += (time.process_time() - start) / len(cases)
        proposals = ImageProposals(image, found.scores, found.compact, found.boxes.astype(float))
        scores.append(scorer.score_image(proposals))
    figures = scorer.figures(scores).summary()
    recalls = (f"AR@{n} {figures[f'AR@{n}']:.3f}" for n in budgets)
    print(f"{name}:", *recalls, f"{seconds:.2f} s = {seconds / one_pass():.2f} passes", flush=True)
    return seconds


@torch.no_grad()
def one_pass():
    resnet, times = torchvision.models.resnet50().eval(), []
    for _ in range(3):
        start = time.process_time()
        resnet(torch.rand(1, 3, 480, 640))
        times.append(time.process_time() - start)
    return min(times)


def count_discs(count, models, tile):
    image, boxes = discs(count)
    routes = {f"{model} objects": (model, {}, {}) for model in models}
    routes[f"{models[0]} objects, tile {tile}"] = models[0], {"tile": tile}, {}
    routes[f"{models[0]} like"] = models[0], {}, {"like": boxes[[0, count // 3, -1]]}
    for name, (model, options, prompt) in routes.items():
        proposer, start = sampfx.Proposer(model, **options), time.process_time()
        found = len(proposer(image, **prompt).objects())
        seconds, peak = time.process_time() - start, resident() / 1e9
        print(f"{count} discs, {name}: {found}, {seconds:.1f} s, peak {peak:.1f} GB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--coco", help="its first 16 photographs, one by one and as a mosaic")
    parser.add_argument("--phone", help="large photographs")
    parser.add_argument("--discs", type=int, nargs="*", default=[], help="their numbers")
    parser.add_argument("--models", nargs="+", default=["sampfx-tiny", "sampfx-fast"])
    parser.add_argument("--tile", type=int, default=640, help="for the discs")
    args, count = parser.parse_args(), GRID**2
    default, fast = sampfx.Proposer(), sampfx.Proposer("sampfx-fast", top=100)
    if args.coco:
        photos = cases_of(args.coco, count)
        measure("One by one", default, photos, (10, 1000 // count, 100, 1000))
        measure("One by one, top=100", sampfx.Proposer(top=100), photos, (10, 100))
        measure("One by one, sampfx-fast, top=100", fast, photos, (10, 100))
        joined = mosaic([(image, read_image(path)) for image, path in photos])
        measure("Mosaic", default, [joined], (10 * count, 1000, 100 * count))
    if args.phone:
        photos = cases_of(args.phone)
        measure("Phone", default, photos)
        measure("Phone, tile=0", sampfx.Proposer(tile=0), photos)
        measure("Phone, sampfx-fast, top=100", fast, photos, (100,))
    for count in args.discs:
        count_discs(count, args.models, args.tile)


if __name__ == "__main__":
    main()
