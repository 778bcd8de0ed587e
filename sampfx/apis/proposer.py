"""From a photograph to its proposals in one call."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.utils import get_test_pipeline_cfg
from mmengine import Config, DefaultScope
from mmengine.dataset import Compose

import sampfx.plugin  # noqa: F401
from sampfx.apis.proposals import Proposals
from sampfx.apis.shipped_models import DEFAULT_MODEL, find_model
from sampfx.datasets.lazy_masks import as_compact
from sampfx.errors import InputError
from sampfx.io.configs import read_config
from sampfx.io.images import ImageLike, PathLike, as_rgb
from sampfx.io.weights import read_weights
from sampfx.models.fingerprint import model_fingerprint
from sampfx.models.wrappers.base import detector_config
from sampfx.models.wrappers.tiled import PipelineTiler, steps_for_arrays
from sampfx.models.wrappers.trained_model import build_trained
from sampfx.structures.tiles import smallest_tile
from sampfx.upstream.onednn_cache import limit_kernel_cache

logger = logging.getLogger(__name__)

# A photograph is large if the test pipeline would shrink it by more than this.
MAX_SHRINKING = 1.5
# Tiles that are not asked for grow beyond the input size rather than exceed this number.
MAX_TILES = 16


@dataclass(frozen=True)
class _Tiled:
    bgr: np.ndarray
    tiler: PipelineTiler


class Proposer:
    """A trained model with its config's test pipeline, so it predicts what `test.py` scores.

    Args:
        model: A name that `sampfx models` lists, or the config of any mmdet model with masks.
        checkpoint: The config's weights, or others for a shipped model.
        top: Keep at most this many proposals. The default is the config's `max_per_img`.
        min_score: Drop proposals that score less.
        max_overlap: Drop a proposal whose mask IoU with a better, kept one is higher.
        tile: Run on overlapping tiles of this side in pixels, and on the whole image; 0 never does.
            By default a shipped model tiles large photographs, and a config does as it says.
        tile_scale: Enlarge each tile by this factor, rather than to the model's input size.
        refine: False gives the coarse masks, without superpixels.
        device: As torch names it. The default is a GPU if there is one.
    """

    def __init__(
        self,
        model: PathLike = DEFAULT_MODEL,
        checkpoint: PathLike | None = None,
        *,
        top: int | None = None,
        min_score: float | None = None,
        max_overlap: float | None = None,
        tile: int | None = None,
        tile_scale: float | None = None,
        refine: bool = True,
        device: str | None = None,
    ) -> None:
        if top is not None and top < 1:
            raise InputError(f"top must be at least 1; got {top}")
        for name, value in (("min_score", min_score), ("max_overlap", max_overlap)):
            if value is not None and not 0 <= value <= 1:
                raise InputError(f"{name} must lie between 0 and 1; got {value}")
        self.top, self.min_score, self.max_overlap = top, min_score, max_overlap
        self.device = usable_device(device)
        limit_kernel_cache()
        self._config_file, checkpoint = find_model(model, checkpoint)
        self.config = read_config(self._config_file, "model", "test_dataloader")

        self.tile, self._tiles_large = tile, not Path(model).is_file()
        self._tiling = _take_tiling(self.config, tile, tile_scale)
        self._steps = steps_for_arrays(self._tiling.pop("pipeline"))
        self._has_warned = False

        settings = self.config.model.get("test_cfg") or {}
        budget = self._tiling.get("max_per_img") or settings.get("max_per_img", 1000)
        self._tiling["max_per_img"] = max(top or 0, budget)
        # Never lowered, so that a shorter list is the start of a longer one.
        if (
            top is not None
            and "size" not in self._tiling
            and top > settings.get("max_per_img", top)
        ):
            settings["max_per_img"] = top
        if not refine:
            self.config.model.test_cfg = {**settings, "refine": False}

        with DefaultScope.overwrite_default_scope(self.config.get("default_scope", "mmdet")):
            try:
                self._pipeline = Compose(self._steps)
                tiled = "size" in self._tiling
                self._tiler = PipelineTiler(self._steps, **self._tiling) if tiled else None
            except (KeyError, TypeError) as error:  # an unknown type, or an unknown field
                raise InputError(f"{self._config_file}: {error}") from error
        tensors = read_weights(checkpoint)["state_dict"]
        self.model = build_trained(self.config, tensors, checkpoint).to(self.device)

    def __call__(self, image: ImageLike) -> Proposals:
        """Propose objects in a file, a PIL image or an RGB array, as `as_rgb` takes them."""
        path = image if isinstance(image, str | os.PathLike) else None
        return self.predict(self.prepare(as_rgb(image), path))

    def prepare(self, rgb: np.ndarray, path: PathLike | None = None) -> Any:
        """The first half of a call: the test pipeline. It may run on another thread."""
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        if self._tiler is not None:
            return _Tiled(bgr, self._tiler)
        packed = self._pipeline({"img": bgr})
        if path is not None:  # by which stored superpixels are found; the pipeline would clear it
            packed["data_samples"].set_metainfo({"img_path": os.fspath(path)})
        height, width = rgb.shape[:2]
        tiler = self._tiler_if_large(height, width, max(packed["inputs"].shape[1:]))
        return packed if tiler is None else _Tiled(bgr, tiler)

    def predict(self, prepared: Any) -> Proposals:
        """The second half of a call: the model, and the choice among its proposals."""
        with torch.no_grad():
            if isinstance(prepared, _Tiled):
                instances = prepared.tiler.predict(self.model.test_step, prepared.bgr)
            else:
                (sample,) = self.model.test_step({key: [item] for key, item in prepared.items()})
                instances = sample.get("pred_instances")
        if instances is None or "masks" not in instances:
            raise InputError(f"{self._config_file}: this model predicts no object masks")
        proposals = Proposals(
            instances.bboxes.float().cpu().numpy(),
            instances.scores.float().cpu().numpy(),
            as_compact(instances.masks),
        )
        return proposals.select(self.top, self.min_score, self.max_overlap)

    def fingerprint(self) -> str:
        """A digest of everything, apart from the image, that decides what is proposed."""
        options = self.top, self.min_score, self.max_overlap, self.device.type
        tiling = self.tile, self._tiles_large, self._tiling
        return model_fingerprint(self.model, options, tiling, self.config.model, self._steps)

    def _tiler_if_large(self, height: int, width: int, input_size: int) -> PipelineTiler | None:
        """What happens without a choice of tiles. The first large photograph is reported."""
        if self.tile is not None or max(height, width) <= MAX_SHRINKING * input_size:
            return None
        if self._tiles_large:
            side = smallest_tile(height, width, input_size, MAX_TILES)
            tiler = PipelineTiler(self._steps, size=side, **self._tiling)
            outcome = f"is cut into tiles of {side}, each seen at {input_size} pixels"
            advice = "a smaller --tile finds smaller objects, and --tile 0 is faster"
        else:
            tiler, outcome = None, f"is shrunk to {input_size} pixels"
            advice = "--tile PIXELS keeps its small objects"
        if not self._has_warned:
            self._has_warned = True
            logger.warning("A photograph of %dx%d %s: %s", width, height, outcome, advice)
        return tiler


def _take_tiling(config: Config, tile: int | None, scale: float | None) -> dict[str, Any]:
    """Take a `PipelineTiler`'s arguments out of the config, without `size` if none is chosen."""
    tiling = {"pipeline": get_test_pipeline_cfg(config)}
    if config.model.get("type") == "TiledDetector":
        tiling |= config.model.pop("tiling")
        del config.model["type"]
        config.model = detector_config(config.model.pop("detector"), config.model)
    if tile is not None:
        tiling |= {"size": tile, "relative": False}
    if not tiling.get("size"):
        tiling.pop("size", None)
    if scale is not None:
        if "size" not in tiling:
            raise InputError("tile_scale needs a tile")
        tiling["scale"] = scale
    return tiling


def usable_device(name: str | None) -> torch.device:
    try:
        return torch.empty(
            0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from None
