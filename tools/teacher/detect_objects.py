"""Let DETR put boxes around the objects of COCO's classes in the photographs that have no labels.

SAM does not know where a whole person or motorcycle ends, and a detector does. DETR trained on
train2017 alone. Writes a JSON object that gives each image id its rows of an xyxy box, a score and
COCO's category id.
"""

import argparse
import json
from pathlib import Path

import cv2
import torch
from tqdm import tqdm
from transformers import DetrForObjectDetection

from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.atomic import atomic_file
from sampfx.io.images import read_image
from sampfx.models.device.precision import fast_dtype
from sampfx.structures.windows import boxes_around

REPO, REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
MEAN, STD = torch.tensor([123.675, 116.28, 103.53]), torch.tensor([58.395, 57.12, 57.375])
INPUT_PIXELS, MIN_SCORE = 608 * 800, 0.5


@torch.no_grad()
def detect(model: DetrForObjectDetection, path: Path) -> list[list[float]]:
    rgb = read_image(path)
    height, width = rgb.shape[:2]
    # Few distinct shapes, since oneDNN prepares its kernels again for each.
    zoom = (INPUT_PIXELS / (height * width)) ** 0.5
    size = [32 * max(round(zoom * side / 32), 1) for side in (width, height)]
    pixels = (torch.from_numpy(cv2.resize(rgb, size)) - MEAN) / STD
    found = model(pixel_values=pixels[None].permute(0, 3, 1, 2).to(model.device, model.dtype))
    chances = found.logits[0].float().cpu().softmax(1)[:, :-1]
    # An animal that is none of COCO's divides its chance among several classes.
    scores, categories = chances.sum(1), chances.argmax(1)
    boxes = boxes_around(*found.pred_boxes[0].float().cpu().chunk(2, 1)).clamp(0, 1)
    rows = torch.column_stack([boxes * torch.tensor([width, height] * 2), scores, categories])
    return rows[scores >= MIN_SCORE].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", help="from list_photographs.py")
    parser.add_argument("output", type=Path, help="the file to write")
    arguments = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = DetrForObjectDetection.from_pretrained(REPO, revision=REVISION).eval()
    model.to(device, fast_dtype(device), memory_format=torch.channels_last)
    annotations = read_annotations(arguments.annotations)
    pairs = zip(annotations.images, locate_images(annotations, []), strict=True)
    unlabelled = [(image.id, path) for image, path in pairs if not image.objects]
    # A file for each photograph, so that an interrupted run goes on where it was.
    (folder := arguments.output.with_suffix("")).mkdir(exist_ok=True)
    rows = {}
    for key, path in tqdm(unlabelled, mininterval=30):
        if not (file := folder / f"{key}.json").exists():
            with atomic_file(file) as stream:
                stream.write(json.dumps(detect(model, path)).encode())
        rows[key] = json.loads(file.read_bytes())
    with atomic_file(arguments.output) as stream:
        stream.write(json.dumps(rows).encode())


if __name__ == "__main__":
    main()
