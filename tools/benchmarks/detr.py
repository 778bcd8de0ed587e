"""Masks for DETR's 100 boxes: their AP and time beside SAM's, and what our proposals add on LVIS.

Usage: python tools/benchmarks/detr.py DETR.safetensors COCO.json LVIS.json LVIS_RUN OUT

LVIS_RUN is that of `sampfx propose --annotations LVIS.json`. OUT keeps each step's results. SAM's
masks come from our decoder, which computes the same, but its time is that of transformers' own.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from mmdet.datasets import CocoDataset
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sam import SAM, Sam
from tqdm import tqdm

import sampfx.plugin  # noqa: F401
from sampfx.evaluation.matches import ImageProposals
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import read_image
from sampfx.io.results import read_results
from sampfx.models.device.precision import fast_dtype
from sampfx.models.serving.mmdet_model import MmdetBackend
from sampfx.models.wrappers.box_masks import BoxMasks
from sampfx.resources import mim_folder
from sampfx.structures.masks import CompactMasks

CLASSES = CocoDataset.METAINFO["classes"]
# COCO's classes that LVIS names otherwise.
LVIS_NAMES = {
    *("ball", "cellular_telephone", "computer_keyboard", "doughnut", "fireplug", "flowerpot"),
    *("hair_dryer", "laptop_computer", "microwave_oven", "necktie", "remote_control", "ski"),
    *("sofa", "television_set", "wineglass"),
}
# In a mix, DETR's detections from this score come first, and no later mask overlaps one by more.
CONFIDENT, MAX_OVERLAP = 0.5, 0.7
CPU = torch.device("cpu")


def each_image(annotations: Path, file: Path, work: Callable[[int, np.ndarray], list]) -> list:
    """What `work` gives for each photograph and its position, unless the file holds that."""
    if not file.exists():
        paths = tqdm(locate_images(read_annotations(annotations), []), file.stem, disable=None)
        file.write_text(json.dumps([work(n, read_image(path)) for n, path in enumerate(paths)]))
    return json.loads(file.read_bytes())


@cache
def detr(checkpoint: Path) -> MmdetBackend:
    backend = MmdetBackend(
        mim_folder() / "configs/mixing/detr_r50_refined_coco.py", checkpoint, "cpu", {}
    )
    backbone = backend.model.backbone.to(fast_dtype(CPU), memory_format=torch.channels_last)
    backbone.register_forward_pre_hook(lambda _, inputs: inputs[0].to(fast_dtype(CPU)))
    backbone.register_forward_hook(lambda *call: [item.float() for item in call[2]])
    return backend


@torch.no_grad()
def detect(checkpoint: Path, rgb: np.ndarray) -> list:
    """Rows of a box, its score and its label, best first."""
    prepared = detr(checkpoint).prepare(rgb)
    (sample,) = detr(checkpoint).model.detector.test_step({k: [v] for k, v in prepared.items()})
    found = sample.pred_instances
    return torch.column_stack([found.bboxes, found.scores, found.labels]).tolist()


def average_precision(annotations: Path, detections: list, masks: list | None) -> float:
    truth = COCO(annotations)
    ids = {category["name"]: key for key, category in truth.cats.items()}
    records = [
        {"image_id": image, "category_id": ids[CLASSES[int(label)]], "score": score}
        | ({"segmentation": masks[n][k]} if masks else {"bbox": [x, y, right - x, bottom - y]})
        for n, image in enumerate(truth.imgs)
        for k, (x, y, right, bottom, score, label) in enumerate(detections[n])
    ]
    truth.dataset.setdefault("info", {})
    evaluation = COCOeval(truth, truth.loadRes(records), "segm" if masks else "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    precisions = evaluation.eval["precision"][:, :, :, 0, -1]
    return float(precisions[precisions >= 0].mean())


def compare_times(ours: Callable, annotations: Path, detections: list, count: int = 4) -> None:
    from transformers import Sam2ImageProcessor, Sam2Model, Sam2Processor

    dtype, processor = fast_dtype(CPU), Sam2Processor(Sam2ImageProcessor())
    model = Sam2Model.from_pretrained(SAM["repo"], revision=SAM["revision"], dtype=dtype)

    @torch.no_grad()
    def theirs(rgb: np.ndarray, rows: np.ndarray) -> None:
        inputs = processor(rgb, input_boxes=[rows[:, :4].tolist()], return_tensors="pt")
        maps = model.get_image_embeddings(inputs["pixel_values"].to(dtype))
        for boxes in inputs["input_boxes"].split(4, 1):  # more at a time is slower on a CPU
            found = model(image_embeddings=maps, input_boxes=boxes, multimask_output=False)
            processor.post_process_masks(found.pred_masks.float(), inputs["original_sizes"])

    paths, seconds = locate_images(read_annotations(annotations), [])[:count], []
    for function in (ours, theirs):
        function(read_image(paths[-1]), np.array(detections[count - 1][:4]))
        start = time.process_time()
        for path, rows in zip(paths, detections, strict=False):
            function(read_image(path), np.array(rows))
        seconds.append((time.process_time() - start) / count)
    print(
        "Added seconds: {:.2f}, SAM's {:.2f}".format(*seconds), f"({seconds[0] / seconds[1]:.3f})"
    )


def compare_recall(lvis: Path, run: Path, detections: list, masks: list) -> None:
    annotations, proposals = read_annotations(lvis), {r.image_id: r for r in read_results(run)}
    names = {name.replace(" ", "_") for name in CLASSES} | LVIS_NAMES
    seen = {key for key, name in annotations.categories.items() if name.split("_(")[0] in names}
    scorer, alone, mixed = Scorer([100], seen=seen), [], []
    for image, rows, rles in zip(annotations.images, detections, masks, strict=True):
        size = image.height, image.width
        own, ours = CompactMasks.from_rles(rles, *size), proposals[image.id].masks(*size)[:200]
        first = own[np.array(rows)[:, 4] >= CONFIDENT]
        both = CompactMasks.cat([first, ours[ours.iou(first).max(1, initial=0) <= MAX_OVERLAP]])
        for scores, found in ((alone, own), (mixed, both)):
            ranked = ImageProposals(image, -np.arange(len(found)), found, found.boxes)
            scores.append(scorer.score_image(ranked))
    before, after = scorer.figures(alone), scorer.figures(mixed)
    spans = after.minus(before).intervals()
    for name in ("AR@100", "AR_seen@100", "AR_unseen@100"):
        values = before.summary()[name], after.summary()[name], *spans[name]
        print(name, "DETR {:.3f}, mixed {:.3f}, gain {:+.3f} to {:+.3f}".format(*values))


def main(checkpoint: Path, coco: Path, lvis: Path, run: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    box_masks, sam = BoxMasks(), Sam(CPU)

    def ours(rgb: np.ndarray, rows: np.ndarray) -> CompactMasks:
        return box_masks(rgb, rows[:, :4], rows[:, 4])

    def masks(annotations: Path, name: str, rows: list, function: Callable) -> list:
        file = out / f"{annotations.stem}-{name}.json"
        return each_image(
            annotations, file, lambda n, rgb: function(rgb, np.array(rows[n])).to_rles()
        )

    on_coco, on_lvis = (
        each_image(file, out / f"{file.stem}-boxes.json", lambda _, rgb: detect(checkpoint, rgb))
        for file in (coco, lvis)
    )
    print(f"Box AP: {average_precision(coco, on_coco, None):.3f}")
    for name, function in (("sam", lambda rgb, rows: sam(rgb, rows[:, :4])), ("sampfx", ours)):
        found = masks(coco, name, on_coco, function)
        print(f"Mask AP, {name}: {average_precision(coco, on_coco, found):.3f}", flush=True)
    compare_times(ours, coco, on_coco)
    compare_recall(lvis, run, on_lvis, masks(lvis, "sampfx", on_lvis, ours))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("checkpoint", "coco", "lvis", "run", "out"):
        parser.add_argument(argument, type=Path)
    main(**vars(parser.parse_args()))
