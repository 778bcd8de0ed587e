"""The model that an adaptation starts from, and the one file that it becomes."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmengine import Config

import sampfx.plugin  # noqa: F401
from sampfx.adaptation.learning import Learnt
from sampfx.adaptation.validation import MAX_OVERLAP
from sampfx.adaptation.views import Scaling
from sampfx.errors import InputError
from sampfx.io.annotations import Id
from sampfx.io.configs import storable_config
from sampfx.io.images import PathLike
from sampfx.io.weights import save_weights
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.serving.mmdet_model import MmdetBackend
from sampfx.models.serving.prompting import promptable

# The wanted objects need not be those that the SOAM likes best, so fewer masks get all windows.
TEST_SETTINGS = {"windows_per_mask": None, "nms": {"iou_threshold": MAX_OVERLAP}}
LOAD = {"type": "LoadImageFromFile", "imdecode_backend": "sampfx"}
META_KEYS = "img_id img_path file_name ori_shape img_shape scale_factor instances"
PACK = {"type": "PackDetInputs", "meta_keys": tuple(META_KEYS.split())}


class StartingModel:
    """The arguments are those of `MmdetBackend`. A frozen encoder's features go into `folder`."""

    def __init__(self, file: Path, weights: PathLike, device: str | None, folder: Path) -> None:
        self.backend = MmdetBackend(file, weights, device, TEST_SETTINGS)
        self.detector = promptable(self.backend.model)
        if self.detector is not self.backend.model:
            raise InputError(f"{file}: adapt the detector inside this model")
        storable_config(self.backend.config)  # what cannot be stored is refused before the work
        self.detector.test_cfg.refine = False
        if isinstance(backbone := self.detector.backbone, FrozenBackbone):
            backbone.cache_dir, backbone.cache_in_eval = str(folder), True

    def write(
        self,
        out: Path,
        learnt: Learnt,
        classes: dict[Id, str],
        scaling: Scaling,
    ) -> None:
        head, model = learnt.classifier, self.backend.config.model.to_dict()
        model["classifier"] = {
            "type": type(head).__name__,
            "in_channels": head.projection.shape[0],
            "components": head.projection.shape[1],
            "num_centres": len(head.centres),
            "num_classes": len(classes),
        }
        model["backbone"].pop("cache_dir", None)  # a folder of this machine
        model["test_cfg"].update(object_score=learnt.expected.threshold, category_ids=[*classes])
        model["test_cfg"]["zoom"] = scaling.max_scale
        resize = {"type": "Resize", "scale": (scaling.input_size,) * 2, "keep_ratio": True}
        pipeline: list[dict[str, Any]] = [LOAD, resize, PACK]
        if scaling.tiles is not None:
            tiling = {"size": scaling.tiles.size, "pipeline": pipeline}
            model.update(type="TiledDetector", detector=model["type"], tiling=tiling)
            pipeline = [LOAD, PACK]
        config = Config({"model": model, "test_dataloader": {"dataset": {"pipeline": pipeline}}})
        meta = {
            "config": storable_config(config),
            "dataset_meta": {"classes": [*classes.values()]},
            "expected": asdict(learnt.expected),
        }
        tensors = self.detector.state_dict() | learnt.tuned | head.state_dict(prefix="classifier.")
        save_weights(out, tensors, meta)
