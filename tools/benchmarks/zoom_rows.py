"""The groups of run.py that show what the zoom costs and finds."""

import math
import sys

import cv2
import numpy as np
from model_rows import FAST, resnet_pass, warm_model
from tables import scene
from tiling import GRID, mosaic

from sampfx.apis.shipped_models import DEFAULT_MODEL
from sampfx.evaluation.matches import ImageProposals
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image

PITCH, RADIUS, TILE = 22, 7, 640
THESIS = "attentionmask-r34"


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


def one_pass(bench):
    (photo,) = bench.photos(1)
    return bench.in_turn([resnet_pass(bench, photo)], [photo], 3)[0]


def measure(bench, cases, budgets, model=DEFAULT_MODEL, **options):
    """The recalls and the mean seconds of (annotated image, file or pixels)."""
    proposer, scorer = warm_model(bench, model, **options)[0], Scorer(budgets)
    proposer(discs(100)[0]).to_coco()  # loads the zoom's kernels
    scores, seconds = [], 0.0
    for image, source in cases:
        start = bench.clock()
        (found := proposer(source)).to_coco()
        seconds += (bench.clock() - start) / len(cases)
        proposals = ImageProposals(image, found.scores, found.compact, found.boxes.astype(float))
        scores.append(scorer.score_image(proposals))
    metrics = scorer.figures(scores).summary()
    return ", ".join(f"AR@{n} {metrics[f'AR@{n}']:.3f}" for n in budgets), seconds


def mosaics(bench):
    if not bench.args.annotations:
        print("mosaic is left out: it needs --annotations.", file=sys.stderr)
        return
    count, unit = GRID**2, one_pass(bench)
    photos = cases_of(bench.args.annotations, count)
    joined = mosaic([(image, read_image(path)) for image, path in photos])
    alone = measure(bench, photos, (1000 // count, 100))
    yield scene(f"{count} photographs, one by one", "Default", *alone, unit)
    together = measure(bench, [joined], (1000, 100 * count))
    yield scene("The same as one mosaic", "Default", *together, unit)


def large_photographs(bench):
    if not bench.args.large:
        print("large is left out: it needs --large.", file=sys.stderr)
        return
    photos, unit, name = cases_of(bench.args.large), one_pass(bench), "A large photograph"
    yield scene(name, "Default", *measure(bench, photos, (100, 1000)), unit)
    yield scene(name, "`tile=0`", *measure(bench, photos, (100, 1000), tile=0), unit)
    yield scene(name, f"`{FAST}`, `top=100`", *measure(bench, photos, (100,), FAST, top=100), unit)


def many_discs(bench):
    unit = one_pass(bench)
    for count in (1600, 16000):
        image, boxes = discs(count)
        routes = {
            "Default": (DEFAULT_MODEL, {}, {}),
            f"`{FAST}`": (FAST, {}, {}),
            f"`{THESIS}`": (THESIS, {}, {}),
            f"`tile={TILE}`": (DEFAULT_MODEL, {"tile": TILE}, {}),
            "`like=` with three examples": (
                DEFAULT_MODEL,
                {},
                {"like": boxes[[0, count // 3, -1]]},
            ),
        }
        for how, (model, options, prompt) in routes.items():
            proposer, start = warm_model(bench, model, **options)[0], bench.clock()
            result = f"{len(proposer(image, **prompt).objects()):,} objects"
            yield scene(f"{count:,} discs", how, result, bench.clock() - start, unit)
