"""Masks from boxes and clicks on the objects above 32 x 32 pixels, beside SAM 2.1-tiny's.

A box is the object's true one. Each click lies in the middle of the largest error, so the first
lies in the middle of the object. SAM gets its last mask back with each click. Times are CPU time.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
import torch
from sam import Sam, single_masks

import sampfx
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image
from sampfx.structures.masks import CompactMasks

CLICKS = 3


def next_click(truth: np.ndarray, found: np.ndarray) -> tuple[float, float, int]:
    """The x, y and label of the pixel that lies deepest in an error of an (H, W) mask."""
    errors = np.pad([found & ~truth, truth & ~found], ((0, 0), (1, 1), (1, 1))).view(np.uint8)
    depths = np.stack([cv2.distanceTransform(item, cv2.DIST_L2, 3) for item in errors])
    _, y, x = np.unravel_index(depths[:, 1:-1, 1:-1].argmax(), (2, *truth.shape))
    return x + 0.5, y + 0.5, int(truth[y, x])


def clicked(truth: CompactMasks, answer: Callable) -> Iterator[CompactMasks]:
    """The masks after each click. `answer` takes all (N, K, 2) points and (N, K) labels so far."""
    dense = truth.to_dense()
    found, clicks = np.zeros_like(dense), np.zeros((len(truth), 0, 3))
    for _ in range(CLICKS):
        clicks = np.hstack([clicks, np.array([*map(next_click, dense, found)])[:, None]])
        yield (masks := answer(clicks[..., :2], clicks[..., 2].astype(int)))
        found = masks.to_dense()


def measure(proposer: Any, path: str, folders: list[str], count: int | None, peer: bool) -> None:
    annotations, sam = read_annotations(path), peer and Sam(torch.device(proposer.device))
    ious, seconds = defaultdict(list), defaultdict(list)

    def timed(name: str, function: Callable, *arguments: Any, **prompts: Any) -> Any:
        start = time.process_time()
        result = function(*arguments, **prompts)
        seconds[name].append(time.process_time() - start)
        return result

    def score(name: str, masks: CompactMasks) -> None:
        ious[name].extend(masks.paired_iou(truth, *[np.arange(len(truth))] * 2))

    def ours(points: np.ndarray, labels: np.ndarray) -> CompactMasks:
        name = f"{points.shape[1]} clicks on one object"
        timed(name, proposer, encoded, points=points[:1], labels=labels[:1])
        if points.shape[1] == 1:
            found = proposer(encoded, points=points, multimask=True).compact
            own = found.paired_iou(truth, np.arange(len(found)), np.arange(len(found)) // 3)
            ious["sampfx, 1 click, best of three"].extend(own.reshape(-1, 3).max(1))
        return proposer(encoded, points=points, labels=labels).compact

    def sams(points: np.ndarray, labels: np.ndarray) -> CompactMasks:
        nonlocal logits
        logits = single_masks(*sam.decode(points, labels, logits), of_three=logits is None)
        return sam.paste(logits)

    for image, file in zip(annotations.images, locate_images(annotations, folders), strict=True):
        truth = image.masks()
        truth = truth[(truth.areas > 32**2) & ~image.crowds]
        if not len(truth) or len(seconds["encoding"]) == count:
            continue
        rgb, logits = read_image(file), None
        encoded = timed("encoding", proposer.encode, rgb)
        timed("one box", proposer, encoded, boxes=truth.boxes[0])
        score("sampfx, boxes", proposer(encoded, boxes=truth.boxes).compact)
        for number, masks in enumerate(clicked(truth, ours), 1):
            score(f"sampfx, {number} clicks", masks)
        if sam:
            score("SAM 2.1-tiny, boxes", sam(rgb, truth.boxes))
            for number, masks in enumerate(clicked(truth, sams), 1):
                score(f"SAM 2.1-tiny, {number} clicks", masks)

    print(f"{len(ious['sampfx, boxes'])} objects in {len(seconds['encoding'])} photographs")
    for name, values in ious.items():
        print(f"Mean IoU, {name}: {np.mean(values):.4f}")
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
    parser.add_argument("--no-sam", dest="peer", action="store_false", help="leave SAM out")
    args = parser.parse_args()
    model = sampfx.Proposer(args.model, args.checkpoint)
    measure(model, args.annotations, args.folders, args.count, args.peer)
