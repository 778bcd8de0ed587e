"""Fit the perceptron behind `like=`, and write it beside the shipped weights.

Usage: python tools/fit_likeness.py ANNOTATIONS [--models A B] [--photos N] [--scenes N] [--out F]

It learns from photographs of a COCO file, in which two objects are alike if they share a category,
and from drawn scenes, which are filled with copies of a few shapes and of that file's objects. Give
it a training set: no shipped file may be fitted on val2017.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

import sampfx
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image
from sampfx.models.serving.likeness import WEIGHTS, Likeness
from sampfx.models.serving.prompting import EncodedView
from sampfx.models.serving.resembling import SAME_IOU
from sampfx.ops.boxes import sides
from sampfx.structures.masks import CompactMasks

MODELS = "sampfx-tiny", "sampfx-fast"
SIDE = 448  # of a drawn scene
HIDDEN, STEPS = 16, 1500
# The numbers of examples that are drawn, once each, from a kind with more objects than that.
EXAMPLES = 1, 2, 3, 3, 5
# The IoUs between which a mask goes from wrong to right.
FITTING_IOUS = 0.4, 0.8


@dataclass(frozen=True)
class Scene:
    """An image, its objects' masks and kinds, the regions that teach nothing, and a scale."""

    rgb: np.ndarray
    masks: CompactMasks
    kinds: np.ndarray
    ignored: CompactMasks
    scale: float | None = None


@dataclass(frozen=True)
class Search:
    """N proposals of a scene: their (N, F) measures, and (N, G) IoUs with the wanted objects."""

    measures: Tensor
    ious: np.ndarray
    masks: CompactMasks


def photographs(path: str, count: int) -> list[Scene]:
    """The first that have four objects of one category."""
    annotations, scenes = read_annotations(path), []
    for image, file in zip(annotations.images, locate_images(annotations), strict=True):
        kinds = np.array([item.category_id for item in image.objects])[~image.crowds]
        if len(scenes) < count and np.unique(kinds, return_counts=True)[1].max(initial=0) >= 4:
            masks = image.masks()
            scenes.append(Scene(read_image(file), masks[~image.crowds], kinds, masks[image.crowds]))
    return scenes


def stamp(photos: list[Scene], random: np.random.Generator) -> np.ndarray:
    """(H, W, 4) an object on nothing: cut from a photograph, or an ellipse or a polygon."""
    photo = photos[random.integers(len(photos))]
    if random.random() < 0.4 and (large := np.flatnonzero(photo.masks.areas > 1500)).size:
        mask = photo.masks[random.choice(large)]
        left, top, right, bottom = box = mask.boxes[0].astype(int)
        return np.dstack([photo.rgb[top:bottom, left:right], 255 * mask.crop(box).to_dense()[0]])
    angles = np.linspace(0, 2 * np.pi, random.choice([3, 4, 6, 40, 40, 40]), endpoint=False)
    radii = 31 * np.array([1, min(random.uniform(0.3, 1.4), 1)])
    corners = 32 + radii * np.stack([np.cos(angles), np.sin(angles)], 1)
    inside = cv2.fillPoly(np.zeros((64, 64), np.uint8), [corners.round().astype(np.int32)], 255)
    grain = cv2.resize(random.normal(0, random.uniform(0, 20), (6, 6, 1)), (64, 64))
    return np.dstack([random.uniform(0, 255, 3) + grain[..., None], inside])


def drawn_scene(photos: list[Scene], random: np.random.Generator) -> Scene:
    """Copies of one to three kinds, from identical to varied, and from a few to a full field."""
    rgb = np.full((SIDE, SIDE, 3), random.uniform(0, 255, 3))
    if random.random() < 0.3:
        rgb = cv2.resize(photos[random.integers(len(photos))].rgb[:90, :90], (SIDE, SIDE)) * 1.0
    length, variety = np.exp(random.uniform(*np.log([12, 80]))), random.random() ** 2
    stamps = [stamp(photos, random).astype(np.float32) for _ in range(random.integers(1, 4))]
    lengths = length * random.uniform(0.8, 1.4, len(stamps))
    labels, kinds = np.zeros((SIDE, SIDE), np.int32), []
    for _ in range(int(min(random.uniform(0.2, 3) * (SIDE / length) ** 2, 400))):
        kind = random.integers(len(stamps))
        factor = lengths[kind] * np.exp(random.normal(0, 0.25 * variety)) / max(stamps[kind].shape)
        small = cv2.resize(stamps[kind], None, None, factor, factor, cv2.INTER_AREA)
        side, middle = int(1.5 * max(small.shape)), np.divide(small.shape[1::-1], 2)
        turn = cv2.getRotationMatrix2D(middle, random.normal(0, 180 * variety), 1)
        turn[:, 2] += side / 2 - middle
        copy = cv2.warpAffine(small, turn, (side, side), borderMode=cv2.BORDER_CONSTANT)
        left, top = random.integers(0, max(SIDE - side, 1), 2)
        place, alpha = np.s_[top : top + side, left : left + side], copy[..., 3:] / 255
        inside = alpha[..., 0] > 0.5
        if side > SIDE or not inside.any() or (labels[place][inside] > 0).mean() > 0.05:
            continue
        colours = copy[..., :3] + random.normal(0, 20 * variety) + random.normal(0, 8 * variety, 3)
        rgb[place] += alpha * (colours - rgb[place])
        kinds.append(kind)
        labels[place][inside] = len(kinds)
    rgb = (rgb + random.normal(0, random.uniform(0, 6), rgb.shape)).clip(0, 255).astype(np.uint8)
    masks = CompactMasks.from_dense(labels == np.arange(1, len(kinds) + 1)[:, None, None])
    return Scene(rgb, masks, np.array(kinds), masks[:0], scale=1.0)


@torch.no_grad()
def searches(
    proposer: sampfx.Proposer, scene: Scene, random: np.random.Generator
) -> Iterator[Search]:
    """Searches for the scene's two most frequent kinds, from examples whose boxes are not exact."""
    prepared = proposer.backend.prepare(scene.rgb, scale=scene.scale)
    view = EncodedView(proposer.model, prepared, scene.rgb.shape[:2])
    masks, features = view.described(0.5)
    truth, ignored = (item.resize(*view.frame.input) for item in (scene.masks, scene.ignored))
    counted = masks.intersections(ignored).sum(1) < masks.areas / 2
    masks, features = masks[counted], features[torch.from_numpy(counted)]
    ious, (kinds, counts) = masks.iou(truth), np.unique(scene.kinds, return_counts=True)
    for kind in kinds[np.argsort(-counts)[:2]]:
        wanted = np.flatnonzero((scene.kinds == kind) & (scene.masks.areas > 0))
        for count in (count for count in EXAMPLES if count < len(wanted)):
            chosen = random.choice(wanted, count, replace=False)
            boxes = scene.masks.boxes[chosen].astype(np.float64)
            boxes += random.normal(0, 0.03, boxes.shape) * np.tile(sides(boxes), 2)
            # The examples are given, so their own proposals are neither right nor wrong.
            others = ious[:, chosen].max(1) < SAME_IOU
            likeness = Likeness(view.examples(boxes), view.ordinary)
            measures = likeness.measures(features[torch.from_numpy(others)])
            yield Search(measures, ious[others][:, np.setdiff1d(wanted, chosen)], masks[others])


def fit(found: list[Search]) -> nn.Sequential:
    """A search counts with the root of its wanted objects, so that fields do not decide alone."""
    measures = torch.cat([search.measures for search in found])
    ious = np.concatenate([search.ious.max(1) for search in found])
    targets = torch.from_numpy(np.interp(ious, FITTING_IOUS, (0, 1))).float()
    weights = torch.cat([torch.full([len(s.ious)], s.ious.shape[1] ** -0.5) for s in found])
    mean, spread = measures.mean(0), measures.std(0)
    model = nn.Sequential(nn.Linear(len(mean), HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1))
    optimiser = torch.optim.AdamW(model.parameters(), 0.02, weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    for rows in weights.multinomial(STEPS * 2048, replacement=True).view(STEPS, -1):
        optimiser.zero_grad()
        logits = model((measures[rows] - mean) / spread)[:, 0]
        F.binary_cross_entropy_with_logits(logits, targets[rows]).backward()
        optimiser.step()
        schedule.step()
    model.requires_grad_(False)
    model[0].weight /= spread
    model[0].bias -= model[0].weight @ mean
    return model


def f1_scores(model: nn.Module, found: list[Search], thresholds: np.ndarray) -> np.ndarray:
    """The searches' mean at each threshold."""
    rows = []
    for search in found:
        scores = model(search.measures)[:, 0].sigmoid().numpy()
        kept = search.masks.nms(scores, SAME_IOU / 2)
        taken = scores[kept] >= thresholds[:, None]
        hits = (taken @ (search.ious[kept] > 0.5)).sum(1)
        rows.append(2 * hits / (taken.sum(1) + search.ious.shape[1]))
    return np.mean(rows, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("annotations")
    parser.add_argument("--models", nargs="+", default=MODELS, help="names, or weights files")
    parser.add_argument("--photos", type=int, default=90)
    parser.add_argument("--scenes", type=int, default=130)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args, random = parser.parse_args(), np.random.default_rng(0)
    torch.manual_seed(0)
    photos = photographs(args.annotations, args.photos)
    scenes = [*photos, *(drawn_scene(photos, random) for _ in range(args.scenes))]
    proposers = cycle([sampfx.Proposer(name, refine=False, device="cpu") for name in args.models])
    found = [[*searches(next(proposers), scene, random)] for scene in tqdm(scenes, disable=None)]
    model, thresholds = fit(sum(found, [])), np.arange(0.05, 0.9, 0.025)
    parts = {"photographs": found[: len(photos)], "drawn scenes": found[len(photos) :]}
    scores = {name: f1_scores(model, sum(part, []), thresholds) for name, part in parts.items()}
    best = sum(scores.values()).argmax()
    layers = [
        [item.double().numpy().round(5).tolist() for item in model[n].parameters()] for n in (0, 2)
    ]
    fields = {
        "fitted_on": f"{len(photos)} photographs of {Path(args.annotations).name} and drawn scenes",
        "threshold": round(thresholds[best], 3),
        "layers": layers,
    }
    args.out.write_text(json.dumps(fields) + "\n")
    print(
        f"Threshold {fields['threshold']}.",
        *(f"F1 on {k}: {v[best]:.3f}." for k, v in scores.items()),
    )


if __name__ == "__main__":
    main()
