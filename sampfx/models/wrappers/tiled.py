"""Any mmdet detector on the tiles of a large photograph."""

from typing import Any

from mmdet.registry import MODELS

from sampfx.errors import InputError
from sampfx.inference.views.tiles import Tiles
from sampfx.inference.views.zoom import Zoom
from sampfx.models.serving.instances import as_instances
from sampfx.models.serving.mmdet_model import is_plain
from sampfx.models.serving.viewer import PipelineViewer
from sampfx.models.wrappers.base import DetectorWrapper


@MODELS.register_module()
class TiledDetector(DetectorWrapper):
    """Wraps any mmdet detector, so that it validates and tests on tiles of each photograph.

    Training and checkpoints stay as they are. The data set's test pipeline must load and pack the
    photograph without resizing it.

    Args:
        detector: The `type` of the detector, or a config if it is another wrapper.
        tiling: The fields in docs/tiling.md. Its `pipeline` is the detector's usual test pipeline.
            Each tile goes through it, and so is resized as a photograph would be.
        fields: The rest of the detector's config.
    """

    IS_OUTERMOST = True

    def __init__(self, detector: str | dict, tiling: dict, **fields: Any) -> None:
        super().__init__(detector, **fields)
        self.tiles = Tiles(**{key: value for key, value in tiling.items() if key != "pipeline"})
        self.viewer = PipelineViewer(
            self.detector, tiling["pipeline"], is_plain(self.detector), self.tiles.batch_size
        )

    def test_step(self, data: dict) -> list:
        zoom = Zoom(self.viewer, self.viewer.max_scale, self.tiles, top=self.tiles.max_per_img)
        for pixels, sample in zip(data["inputs"], data["data_samples"], strict=True):
            if tuple(pixels.shape[1:]) != tuple(sample.ori_shape[:2]):
                raise InputError("TiledDetector resizes each tile: take Resize out of the data set")
            rgb = pixels.permute(1, 2, 0).cpu().numpy()[..., ::-1]
            sample.pred_instances = as_instances(zoom(rgb))
            if not self.viewer.has_masks:
                del sample.pred_instances.masks
        return data["data_samples"]

    val_step = test_step
