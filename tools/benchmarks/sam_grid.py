"""SAM 2.1-tiny's proposals on the first photographs of an annotation file, to score beside ours.

It gets a 32 x 32 grid of points and gives three masks for each, ranked by the IoU that it expects,
with box NMS at 0.9 and no filters. OUT gets `sam.json`, and their `annotations.json`:

    sampfx propose --annotations OUT/annotations.json IMAGES -o ours
    sampfx evaluate ours OUT/annotations.json --baseline OUT/sam.json
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from sam import Sam
from torchvision.ops import nms
from tqdm import tqdm

from sampfx.inference.prompts.queries import ON
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image
from sampfx.io.results.writing import to_records, write_results
from sampfx.structures.masks import CompactMasks

GRID, MAX_OVERLAP, MASKS = 32, 0.9, 1000


@torch.no_grad()
def propose(
    sam: Sam, rgb: np.ndarray, grid: int = GRID, max_overlap: float = MAX_OVERLAP
) -> tuple[np.ndarray, CompactMasks]:
    sam.encode(rgb)
    cells, parts, ious = np.indices((grid, grid)).reshape(2, -1).T + 0.5, [], []
    for points in np.array_split(cells * rgb.shape[1::-1] / grid, grid):
        logits, expected = sam.decode(points[:, None], np.array(ON))
        parts.append(sam.paste(logits[:, 1:].flatten(0, 1).float().cpu().numpy()))
        ious.append(expected[:, 1:].flatten().cpu())
    masks = CompactMasks.cat(parts)
    scores = torch.cat(ious) * torch.from_numpy(masks.areas > 0)
    kept = nms(torch.from_numpy(masks.boxes), scores, max_overlap)[:MASKS].numpy()
    return scores.numpy()[kept], masks[kept]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="a COCO or LVIS file")
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=20)
    args = parser.parse_args()
    annotations = read_annotations(args.annotations)
    chosen = list(zip(annotations.images, locate_images(annotations, []), strict=True))[
        : args.count
    ]
    content, ids = json.loads(args.annotations.read_bytes()), {image.id for image, _ in chosen}
    for name, key in (("images", "id"), ("annotations", "image_id")):
        content[name] = [item for item in content[name] if item[key] in ids]
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "annotations.json").write_text(json.dumps(content))
    sam = Sam(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    found = (
        to_records(image.id, "", *propose(sam, read_image(file))) for image, file in tqdm(chosen)
    )
    write_results(args.out / "sam.json", found)
