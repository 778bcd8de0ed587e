"""Join the teacher's finds into one file of model labels, each scored by how high it should rank.

Whole objects come before their parts, and both before patches of background. What repeats a
labelled object is left out.
"""

import argparse
from collections import defaultdict

import numpy as np

from sampfx.io.annotations import read_annotations
from sampfx.io.paired_results import pair_results
from sampfx.io.result_writing import to_records, write_results
from sampfx.io.results import read_results
from sampfx.ops.boxes import sides
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import outline_lengths

PART, BACKGROUND, MIN_WORTH = 0.75, 0.45, 0.2
MAX_OVERLAP, MIN_AREA = 0.65, 16


def grade(masks: CompactMasks, worth: np.ndarray, labelled: CompactMasks) -> np.ndarray:
    """Lower the (N,) worth, from 0 to 1, of the masks that are parts or background."""
    background = _is_background(masks)
    wholes = CompactMasks.cat([labelled, masks[~background & (worth > 0.6)]])
    # What is far smaller than the mask around it lies on that, and is no part of it.
    ratios = wholes.areas / masks.areas[:, None]
    within = masks.intersections(wholes) > 0.85 * masks.areas[:, None]
    part = (within & (ratios > 1.4) & (ratios < 20)).any(1)
    return worth * np.where(part, PART, 1) * np.where(background, BACKGROUND, 1)


def _is_background(masks: CompactMasks) -> np.ndarray:
    """Sky, walls and floors span the image and lie along its edge."""
    size = np.array([masks.width, masks.height])
    inner = masks.crop((2, 2, masks.width - 2, masks.height - 2))
    on_edge = (masks.areas - inner.areas) / 2 / outline_lengths(masks)
    return (on_edge > 0.18) & ((sides(masks.boxes) / size).max(1) > 0.45)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", help="of the training set")
    parser.add_argument("output", help="the results file to write")
    parser.add_argument("finds", nargs="+", help="results files of the teacher")
    parser.add_argument(
        "--scores",
        nargs=2,
        type=float,
        default=(0.42, 0.85),
        help="the teacher's that are worth nothing, and everything (default: SAM's)",
    )
    arguments = parser.parse_args()
    annotations, finds = read_annotations(arguments.annotations), defaultdict(list)
    for path in arguments.finds:
        for image, found in pair_results(read_results(path), annotations):
            finds[image.id].append((found.masks(image.height, image.width), found.scores))
    records = []
    for image in (image for image in annotations.images if image.id in finds):
        masks, scores = zip(*finds[image.id], strict=True)
        masks, scores, labelled = CompactMasks.cat(masks), np.concatenate(scores), image.masks()
        new = (masks.iou(labelled).max(1, initial=0) < MAX_OVERLAP) & (masks.areas >= MIN_AREA)
        kept = np.flatnonzero(new)[masks[new].nms(scores[new], MAX_OVERLAP)]
        worth = np.interp(scores[kept], arguments.scores, (0, 1))
        worth = grade(masks[kept], worth, labelled[~image.crowds])
        good = worth >= MIN_WORTH
        records.append(to_records(image.id, "", worth[good], masks[kept[good]]))
    write_results(arguments.output, records)


if __name__ == "__main__":
    main()
