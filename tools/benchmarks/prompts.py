"""Masks from the true boxes of the objects above 32 x 32 pixels, beside SAM 2.1-tiny's.

SAM gets what its own predictor gives it: the photograph squashed to 1024 x 1024, and the whole of
the features for each box. Times are CPU seconds.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.registry import MODELS

import sampfx
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image
from sampfx.models.backbones.sam2_decoder import CANVAS, STRIDE, Decoder, single_masks
from sampfx.models.device.transfers import upload
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches

SAM = {"repo": "facebook/sam2.1-hiera-tiny", "revision": "de431c4043854a71d8101e17995dfe596bf101a5"}
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


class Sam:
    def __init__(self, device: torch.device) -> None:
        encoder = {"type": "mmdet.FrozenBackbone", "backbone": {"type": "mmdet.SAM2Encoder", **SAM}}
        self.encoder, self.device = MODELS.build(encoder).to(device).eval(), device
        self.decoder = Decoder(**SAM, device=device)

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray, boxes: np.ndarray) -> CompactMasks:
        height, width = rgb.shape[:2]
        pixels = (cv2.resize(rgb, (CANVAS, CANVAS)) - MEAN) / STD
        maps = self.encoder(torch.from_numpy(pixels).permute(2, 0, 1)[None].to(self.device))
        prompts = upload(boxes * CANVAS / np.float32([width, height] * 2), maps[0])
        logits = single_masks(*self.decoder(maps, prompts, CANVAS // STRIDE)[1:])[0]
        logits = logits.float().cpu().numpy()
        return CompactMasks.paste(logits, [[0, 0, width, height]] * len(boxes), height, width)


def innermost_points(masks: CompactMasks) -> np.ndarray:
    points = []
    for (rows, columns), inside in patches(masks):
        depths = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)
        y, x = np.unravel_index(depths[1:-1, 1:-1].argmax(), inside.shape)
        points.append((columns.start + x, rows.start + y))
    return np.array(points)


def measure(proposer: Any, path: str, folders: list[str], count: int | None) -> None:
    annotations, sam = read_annotations(path), Sam(proposer.device)
    ious, seconds = defaultdict(list), defaultdict(list)

    def timed(name: str, function: Callable, *arguments: Any, **prompts: Any) -> Any:
        start = time.process_time()
        result = function(*arguments, **prompts)
        seconds[name].append(time.process_time() - start)
        return result

    for image, file in zip(annotations.images, locate_images(annotations, folders), strict=True):
        truth = image.masks()
        truth = truth[(truth.areas > 32**2) & ~image.crowds]
        if not len(truth) or len(seconds["encoding"]) == count:
            continue
        rgb, points, each = read_image(file), innermost_points(truth), np.arange(len(truth))
        encoded = timed("encoding", proposer.encode, rgb)
        timed("one box", proposer, encoded, boxes=truth.boxes[0])
        timed("one point", proposer, encoded, points=points[0])
        for name, masks in (
            ("sampfx, boxes", proposer(encoded, boxes=truth.boxes).compact),
            ("SAM 2.1-tiny, boxes", sam(rgb, truth.boxes)),
            ("sampfx, points", proposer(encoded, points=points).compact),
        ):
            ious[name].extend(masks.paired_iou(truth, each, each))

    print(f"{len(ious['sampfx, boxes'])} objects in {len(seconds['encoding'])} photographs")
    for name, values in ious.items():
        print(f"Mean IoU, {name}: {np.mean(values):.3f}")
    for name, values in seconds.items():
        share = np.median(values) / np.median(seconds["encoding"])
        print(f"Median time, {name}: {1000 * np.median(values):.1f} ms ({share:.3f} encodings)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", help="a COCO or LVIS file")
    parser.add_argument("folders", nargs="*", help="of its images, unless they lie near it")
    parser.add_argument("--model", default="sampfx-tiny")
    parser.add_argument("--checkpoint")
    parser.add_argument("--count", type=int, help="use only so many photographs")
    args = parser.parse_args()
    measure(
        sampfx.Proposer(args.model, args.checkpoint), args.annotations, args.folders, args.count
    )
