"""Draw the pictures of docs/how-it-works.md, with the shipped models on scikit-image's samples."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from skimage import data

import sampfx
from sampfx.models.serving.tracing import Trace
from sampfx.structures.masks import CompactMasks
from sampfx.visualization.overlay import draw_masks
from sampfx.visualization.panels import arrange, draw_stages

CYAN = 0, 220, 255


def traced(proposer: sampfx.Proposer, photo: np.ndarray) -> Trace:
    return Trace(proposer.model, proposer.prepare(photo).input)


def with_boxes(photo: np.ndarray, boxes: list[np.ndarray]) -> np.ndarray:
    picture = photo.copy()
    for left, top, right, bottom in np.rint(boxes).astype(int).tolist():
        cv2.rectangle(picture, (left, top), (right, bottom), CYAN, 2)
    return picture


def attention(trace: Trace, photo: np.ndarray) -> dict:
    """The photograph is bright where a level's attention is high."""
    maps, panels = dict(zip(trace.model.levels, trace.attention_maps(), strict=True)), {}
    for stride in (8, 32, 128):
        light = 0.12 + 1.3 * maps[stride][..., None] / maps[stride].max()
        panels[f"Attention on S{stride}"] = (photo * light).clip(0, 255).astype(np.uint8)
    return panels


def windows(trace: Trace, photo: np.ndarray) -> dict:
    best = [trace.stages(rank) for rank in range(4)]
    coarse = CompactMasks.from_dense(np.stack([item.coarse > 0.5 for item in best]))
    return {
        "The windows of the best four masks": with_boxes(photo, [item.window for item in best]),
        "Their coarse masks": draw_masks(photo, coarse),
    }


def outline(trace: Trace, photo: np.ndarray) -> dict:
    """The largest of the best masks, cut out of the photograph."""
    found = max(map(trace.stages, range(4)), key=lambda item: item.refined.sum())
    masks = {"Coarse mask": found.coarse > 0.5, "After the outline head": found.refined}
    return {
        title: np.where(mask[..., None], photo, np.uint8(CYAN)) for title, mask in masks.items()
    }


def choice(proposer: sampfx.Proposer, photo: np.ndarray) -> dict:
    found = proposer(photo)
    return {
        "The best 100 proposals": found.select(top=100).draw(photo, every=True),
        f"{len(found.objects())} objects": found.draw(photo),
    }


def zoom(whole_only: sampfx.Proposer, photo: np.ndarray) -> dict:
    """A corner of the photograph, since its objects are too small to print."""
    proposers = {"Whole view alone": whole_only, "With the zoom": sampfx.Proposer()}
    found = {title: proposer(photo).objects() for title, proposer in proposers.items()}
    return {title: objects.draw(photo)[:240, :320] for title, objects in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="such as docs/images")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    default, thesis = (
        sampfx.Proposer(name, tile=0) for name in ("sampfx-tiny", "attentionmask-r34")
    )
    astronaut, motorcycle, coffee = data.astronaut(), data.stereo_motorcycle()[0], data.coffee()
    trace = traced(default, motorcycle)
    rows = {
        "attention": attention(trace, motorcycle),
        "windows": windows(traced(default, coffee), coffee),
        "outline": outline(trace, motorcycle),
        "objects": choice(default, astronaut),
        "zoom": zoom(default, data.hubble_deep_field()),
    }
    pictures = {f"method_{name}": arrange(panels, len(panels)) for name, panels in rows.items()}
    one = traced(thesis, coffee).stages(0)
    scores = {"Coarse mask": one.coarse, "Mask prior": one.prior}
    pictures["refinement"] = draw_stages(coffee, one.window, one.labels, scores, one.refined)
    for name, picture in pictures.items():
        picture.save(folder / f"{name}.jpg", quality=78, optimize=True)


if __name__ == "__main__":
    main()
