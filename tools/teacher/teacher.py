"""SAM 2.1 at work on the photographs of a training set. What it has found is kept on disk."""

import json
from pathlib import Path

import mmcv
import numpy as np
import torch
from grading import Finds
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, init_default_scope
from outlines import redraw_outlines
from prompts import Answers, View, in_boxes
from search import Effort, search

from sampfx.io.annotations import read_annotations
from sampfx.io.atomic import atomic_file
from sampfx.structures.masks import CompactMasks


class Teacher:
    """Has a config's `photographs` and its frozen encoder.

    Args:
        detections: The file of detect_objects.py.
        folder: Gets a file for each photograph.
    """

    def __init__(self, config: Config, detections: Path, folder: Path, effort: Effort) -> None:
        init_default_scope("mmdet")
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.preprocessor = MODELS.build(config.model.data_preprocessor).to(self.device)
        self.backbone = MODELS.build(config.model.backbone).to(self.device).eval()
        self.decoder = self.backbone.network.decoder(self.device)
        loading = dict(pipeline=config.loading_steps, model_labels=None, model_outlines=None)
        self.dataset = DATASETS.build({**config.photographs, **loading})
        self.images = {item.id: item for item in read_annotations(self.dataset.ann_file).images}
        self.side, self.folder, self.effort = max(config.whole_view.scale), folder, effort
        self.detections = json.loads(detections.read_bytes())

    def view(self, bgr: np.ndarray, zoom: float = 1.0) -> View:
        image = mmcv.imrescale(bgr, zoom * self.side / max(bgr.shape))
        pixels = torch.from_numpy(np.ascontiguousarray(image.transpose(2, 0, 1)))
        # A training sees the whole view too, and finds it in the feature cache.
        self.backbone.train(zoom == 1)
        maps = self.backbone.forward_mixed(self.preprocessor({"inputs": [pixels]})["inputs"])
        scale = np.tile(np.divide(image.shape[:2], bgr.shape[:2])[::-1], 2)
        return View(maps, (bgr.shape[0], bgr.shape[1]), scale)

    @torch.no_grad()
    def look_at(self, index: int) -> tuple[int, View, Finds, Answers]:
        """A photograph's id, its view, the new objects, and the labelled ones redrawn."""
        loaded, file = self.dataset[index], self.folder / f"{index}.json"
        bgr, labelled = loaded["img"], loaded["gt_masks"].compact
        view = self.view(bgr)
        rows = np.reshape(self.detections.get(str(loaded["img_id"]), []), (-1, 6))
        if not file.exists():
            zoomed = view if self.effort.zoom == 1 else self.view(bgr, self.effort.zoom)
            answers = (
                Answers(in_boxes(self.decoder, view, rows[:, :4]), rows[:, 4]),
                search(self.decoder, view, zoomed, bgr[..., ::-1], self.effort),
                redraw_outlines(self.decoder, view, labelled[~loaded["gt_ignore_flags"]]),
            )
            stored = [(item.masks.to_rles(), item.scores.tolist()) for item in answers]
            with atomic_file(file) as stream:
                stream.write(json.dumps(stored).encode())
        detected, found, redrawn = (
            Answers(CompactMasks.from_rles(rles, *view.photo), np.array(scores))
            for rles, scores in json.loads(file.read_bytes())
        )
        finds = Finds.of(self.images[loaded["img_id"]], detected, rows[:, 5], found)
        return loaded["img_id"], view, finds, redrawn
