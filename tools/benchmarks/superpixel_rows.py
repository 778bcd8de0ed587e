"""The groups of run.py that time superpixels beside scikit-image's and OpenCV's."""

import sys

import cv2
import numpy as np
from skimage import segmentation
from tables import faster, scaled

from sampfx.io.images import read_image
from sampfx.superpixels import felzenszwalb, felzenszwalb_stack, segment, segment_stack

SCALE, SIGMA, MIN_SIZE = 60, 0.8, 30
# The eight levels of the thesis' released code.
COUNTS = [8000, 4000, 3000, 2000, 1500, 1000, 750, 500]
SCALES = [10, 60, 60, 120, 10, 30, 60, 10]
MIN_SIZES = [10, 15, 30, 30, 60, 90, 120, 180]
# Maps of one scale share their first pass. These are nearly the same, but share none.
DISTINCT = [scale + n for n, scale in enumerate(SCALES)]
EIGHT_CALLS, SLIC = "scikit-image, eight calls", "scikit-image's SLIC"


def eight_calls(image):
    levels = zip(SCALES, MIN_SIZES, strict=True)
    return [segmentation.felzenszwalb(image, scale, SIGMA, size) for scale, size in levels]


def opencv_map(image):
    segmenter = cv2.ximgproc.segmentation.createGraphSegmentation(SIGMA, SCALE, MIN_SIZE)
    return segmenter.processImage(image)


TASKS = {
    "FH, one map": lambda image: felzenszwalb(image, SCALE, SIGMA, MIN_SIZE),
    "FH, eight maps, one sigma": lambda image: felzenszwalb_stack(image, SCALES, MIN_SIZES, SIGMA),
    "FH, eight maps, eight scales": lambda i: felzenszwalb_stack(i, DISTINCT, MIN_SIZES, SIGMA),
    "FH, eight counts": lambda image: segment_stack(image, "fh", COUNTS),
    "DeepFH, eight counts": lambda image: segment_stack(image, "deepfh", COUNTS),
    "EA-ETPS, eight counts": lambda image: segment_stack(image, "ea-etps", COUNTS),
    "ETPS, 1,000 superpixels": lambda image: segment(image, "etps", 1000),
    "EA-ETPS, 1,000 superpixels": lambda image: segment(image, "ea-etps", 1000),
    "scikit-image": lambda image: segmentation.felzenszwalb(image, SCALE, SIGMA, MIN_SIZE),
    "OpenCV": opencv_map,
    EIGHT_CALLS: eight_calls,
    SLIC: lambda image: segmentation.slic(image, 1000),
}


def compare(bench, pairs):
    """A row for each (work, peer) of `TASKS`."""
    images = [read_image(path) for path in bench.photos()]
    tasks = {name: TASKS[name] for pair in pairs for name in pair}
    bench.in_turn(tasks.values(), [images[0][:96, :96].copy()])  # loads the kernels
    times = dict(zip(tasks, bench.in_turn(tasks.values(), images, 2), strict=True))
    for work, peer in pairs:
        yield faster(work, peer, times[work], times[peer])


def fh_maps(bench):
    pairs = [
        ("FH, one map", "scikit-image"),
        ("FH, one map", "OpenCV"),
        ("FH, eight maps, one sigma", EIGHT_CALLS),
        ("FH, eight maps, eight scales", EIGHT_CALLS),
        ("FH, eight counts", EIGHT_CALLS),
    ]
    if not hasattr(cv2, "ximgproc"):
        print("OpenCV is left out: it needs opencv-contrib-python-headless.", file=sys.stderr)
        pairs.remove(("FH, one map", "OpenCV"))
    yield from compare(bench, pairs)

    # Copies of one photograph would repeat each weight, which helps the branch predictor.
    ten, one_map = [read_image(path) for path in bench.photos(10)], TASKS["FH, one map"]
    mosaic = np.vstack([np.hstack(ten[:5]), np.hstack(ten[5:])])
    both = (lambda _: [one_map(image) for image in ten], lambda _: one_map(mosaic))
    apart, together = bench.in_turn(both, [None], 5)
    yield scaled("FH, one map", "pixels", apart / 10, together)


def other_methods(bench):
    pairs = [
        ("DeepFH, eight counts", EIGHT_CALLS),
        ("EA-ETPS, eight counts", EIGHT_CALLS),
        ("ETPS, 1,000 superpixels", SLIC),
        ("EA-ETPS, 1,000 superpixels", SLIC),
    ]
    yield from compare(bench, pairs)
