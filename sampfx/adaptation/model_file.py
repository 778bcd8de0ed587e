"""The model that an adaptation changes, and the one file that it becomes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from torch import nn

import sampfx.plugin  # noqa: F401
from sampfx.adaptation.views import Scaling
from sampfx.errors import InputError
from sampfx.inference.proposals import Proposals
from sampfx.inference.views.tiles import Tiles
from sampfx.inference.views.zoom import Zoom
from sampfx.io.annotations import Id
from sampfx.io.configs import storable_config
from sampfx.io.images import PathLike
from sampfx.io.weights import save_weights
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.classifiers.semantic_classifier import SemanticClassifier
from sampfx.models.serving.mmdet_model import MmdetBackend
from sampfx.models.serving.prompting import promptable
from sampfx.models.serving.viewer import PipelineViewer

ENCODER = {
    "type": "DINOv2Encoder",
    "repo": "facebook/dinov2-small",
    "revision": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
# Of an adapted model's NMS. A soft one would change the scores that the threshold is set for.
MAX_OVERLAP = 0.7
# The wanted objects need not be those that the network likes best. So a short list gets all
# windows, and this share of them gets a second pass, in a window that grows where it cut its mask.
SECOND_PASS, WINDOW_GROWTH = 0.25, 0.4
LOAD = {"type": "LoadImageFromFile", "imdecode_backend": "sampfx"}
META_KEYS = "img_id img_path file_name ori_shape img_shape scale_factor instances"
PACK = {"type": "PackDetInputs", "meta_keys": tuple(META_KEYS.split())}


class Model:
    """A detector with its resizing and its tiles. It runs as the file that `write` gives will.

    The arguments are those of `MmdetBackend`. Frozen encoders' features go into `folder`.
    """

    def __init__(self, file: Path, weights: PathLike, device: str | None, folder: Path) -> None:
        backend = MmdetBackend(file, weights, device, {})
        self.detector, self.folder = promptable(backend.model), folder
        if self.detector is not backend.model:
            raise InputError(f"{file}: adapt the detector inside this model")
        storable_config(backend.config)  # what cannot be stored is refused before the work
        self.config, self.tiling = backend.config.model.to_dict(), dict(backend.tiling)
        self.class_names = backend.class_names
        self.viewer: PipelineViewer = backend
        if isinstance(self.detector.backbone, FrozenBackbone):
            self._cache(self.detector.backbone)

    @property
    def input_size(self) -> int:
        return max(self.viewer.prepare(np.zeros((64, 64, 3), np.uint8))["inputs"].shape[1:])

    @property
    def zoom(self) -> Zoom:
        tiles = Tiles.chosen(self.tiling)
        masks = Zoom.masks if tiles else self.detector.test_cfg.max_per_img
        top = tiles.max_per_img if tiles else None
        return Zoom(self.viewer, self.viewer.max_scale, tiles, masks, top)

    def objects(self, rgb: np.ndarray) -> Proposals:
        """What `sampfx propose --objects` gives."""
        found, settings = self.zoom(rgb), self.detector.test_cfg
        name = "object_score" if found.object_scores is None else "min_object_score"
        return replace(found, threshold=settings[name]).objects()

    def adapt(self, scaling: Scaling, classes: Mapping[Id, str]) -> SemanticClassifier:
        """Take the settings of an adapted model. Returns its classifier, which lacks a head."""
        resize = {"type": "Resize", "scale": (scaling.input_size,) * 2, "keep_ratio": True}
        self.viewer = PipelineViewer(self.detector, [resize, PACK], self.viewer.is_plain)
        self.tiling = {"size": scaling.tiles.size} if scaling.tiles else {}
        self.class_names, settings = tuple(classes.values()), self.detector.test_cfg
        settings.update(windows_per_mask=None, zoom=scaling.max_scale, category_ids=[*classes])
        settings.window_growth = max(settings.window_growth, WINDOW_GROWTH)
        settings.nms = {"iou_threshold": MAX_OVERLAP}
        head = self.detector.window_head
        head.second_looks = max(head.second_looks, round(SECOND_PASS * settings.windows))
        self.config["window_head"]["second_looks"] = head.second_looks
        classifier = SemanticClassifier(ENCODER).to(self.viewer.device).eval()
        self._cache(classifier.encoder)
        self.detector.classifier = classifier
        return classifier

    @contextmanager
    def judging_by(self, classifier: nn.Module, max_overlap: float) -> Iterator[None]:
        """With another classifier and NMS for a while."""
        detector, settings = self.detector, self.detector.test_cfg
        usual = detector.classifier, settings.nms
        detector.classifier, settings.nms = classifier, {"iou_threshold": max_overlap}
        try:
            yield
        finally:
            detector.classifier, settings.nms = usual

    def write(self, out: Path, expected: Mapping[str, Any]) -> None:
        model = {**self.config, "test_cfg": self.detector.test_cfg.to_dict()}
        if isinstance(classifier := self.detector.classifier, SemanticClassifier):
            model["classifier"] = classifier.config()
        pipeline = [LOAD, *self.viewer.steps[1:]]
        if self.tiling:
            tiling = {**self.tiling, "pipeline": pipeline}
            model.update(type="TiledDetector", detector=model["type"], tiling=tiling)
            pipeline = [LOAD, PACK]
        config = Config({"model": model, "test_dataloader": {"dataset": {"pipeline": pipeline}}})
        meta = {
            "config": storable_config(config),
            "dataset_meta": {"classes": [*self.class_names]},
            "expected": dict(expected),
        }
        save_weights(out, self.detector.state_dict(), meta)

    def _cache(self, encoder: FrozenBackbone) -> None:
        encoder.cache_dir, encoder.cache_in_eval = str(self.folder), True
