"""What `sampfx.refine` does to masks of several kinds, on the objects above 32 x 32 pixels."""

import argparse
import time
from collections import defaultdict

import numpy as np
import torch
from sam import CORNERS, single_masks

from sampfx.apis.refinement import Refiner
from sampfx.datasets.coarsening import as_polygon, on_grid
from sampfx.evaluation.figures import Figures
from sampfx.inference.prompts.queries import Query
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image
from sampfx.structures.masks import CompactMasks

KINDS = {
    "exact": lambda pixels: pixels,
    "6x6, bilinear": lambda pixels: on_grid(pixels, 6),
    "6x6, blocks": lambda pixels: on_grid(pixels, 6, smooth=False),
    "14x14, bilinear": lambda pixels: on_grid(pixels, 14),
    "polygon": lambda pixels: as_polygon(pixels, 0.08 * pixels.sum() ** 0.5),
}


@torch.no_grad()
def sam_masks(refiner: Refiner, rgb: np.ndarray, boxes: np.ndarray) -> CompactMasks:
    """SAM's decoder on the whole of the refiner's own features."""
    (images, samples), backbone = refiner.model.batch_of(rgb), refiner.model.backbone
    scale, decoder = np.tile(samples[0].scale_factor, 2), backbone.network.decoder(images.device)
    maps = backbone(images)
    query = Query.of((boxes * scale).reshape(-1, 2, 2), CORNERS, maps[2].shape[2:], 64)
    logits = single_masks(*decoder(maps, query))
    return CompactMasks.paste(logits, query.windows / scale, *rgb.shape[:2])


def measure(path: str, folders: list[str]) -> dict[str, list[np.ndarray]]:
    """For each kind and image, (3, N) IoUs: as given, without superpixels, and refined."""
    refiner, annotations, ious = Refiner(), read_annotations(path), defaultdict(list)
    refiner.model.test_cfg.max_change = 1
    for image, file in zip(annotations.images, locate_images(annotations, folders), strict=True):
        truth = image.masks()
        truth = truth[(truth.areas > 32**2) & ~image.crowds]
        if not len(truth):
            continue
        rgb, dense = read_image(file), truth.to_dense()
        given = {kind: CompactMasks.from_dense([*map(f, dense)]) for kind, f in KINDS.items()}
        given["SAM 2.1 from boxes"] = sam_masks(refiner, rgb, truth.boxes)
        stages = [CompactMasks.cat(list(given.values()))]
        for with_superpixels in (False, True):
            refiner.model.test_cfg.refine = with_superpixels
            stages.append(refiner(rgb, stages[0]))
        index = np.arange(len(stages[0]))
        found = np.stack([masks.paired_iou(truth, index, index % len(truth)) for masks in stages])
        for kind, part in zip(given, np.split(found, len(given), axis=1), strict=True):
            ious[kind].append(part)
    return ious


def report(ious: dict[str, list[np.ndarray]]) -> None:
    print("| Masks | Given | Without superpixels | Refined | Gain [95 %] | Changed | Lose 0.05 |")
    for kind, images in ious.items():
        given, coarse, refined = np.concatenate(images, 1)
        tallies = [{"gain": ((item[2] - item[0]).sum(), item.shape[1])} for item in images]
        low, high = Figures.from_tallies(range(len(images)), tallies).intervals()["gain"]
        print(
            f"| {kind} | {given.mean():.3f} | {coarse.mean():.3f} | {refined.mean():.3f} "
            f"| {(refined - given).mean():+.4f} [{low:+.3f}, {high:+.3f}] "
            f"| {(refined != given).mean():.0%} "
            f"| {(refined < given - 0.05).mean():.1%} |"
        )
    print(f"{len(given)} objects in {len(images)} images; {time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("annotations")
    parser.add_argument("--images", nargs="+", default=[])
    arguments = parser.parse_args()
    report(measure(arguments.annotations, arguments.images))
