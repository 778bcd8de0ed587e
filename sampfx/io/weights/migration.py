"""The one migration of checkpoints. It changes what was read, and never a model or its settings."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mmengine import Config
from torch import Tensor

from sampfx.errors import InputError
from sampfx.io.configs import TUPLE, storable_config

_PLACES, _MARKS, _KINDS = "window_head.places", "window_head.marks", 3
# The fields of `test_cfg` that came with the marks.
_SINCE_MARKS = (
    "copy_iou size_power windows_per_mask window_growth alternatives zoom outlines despeckle"
)
# By the dict that held them, the fields that have no effect on a finished model and are not kept.
_RETIRED = {"train_cfg": ("model_labelled_class", "model_label_worth")}

_SOAM = {
    "fit": "assigner.fit",
    "negatives_per_positive": "sampler.negatives_per_positive",
    "positive_weight": "sampler.positive_weight",
    "loss_weight": "loss_cls.loss_weight",
}
_OUTLINES = {"edge_weight": "loss_mask.edge_weight", "loss_weight": "loss_mask.loss_weight"}
_CLASSIFYING = {"loss_weight": "loss_cls.loss_weight"}
# By type of head, the fields that are now its components'. A tuple's items go to several.
_FLAT_FIELDS = {
    "SOAMHead": _SOAM,
    "SingleSOAMHead": _SOAM,
    "AdaptiveSOAMHead": {
        "points_per_object": "assigner.topk",
        "loss_weights": "loss_cls.loss_weight loss_bbox.loss_weight",
    },
    "WindowHead": {
        "fit": "assigner.fit",
        "centre_tolerance": "assigner.centre_tolerance",
        "samples": "objectness_positives sampler.near_misses sampler.background",
        "mask_samples": "sampler.positives",
        "loss_weights": "loss_cls.loss_weight loss_foreground.loss_weight loss_mask.loss_weight",
    },
    "DynamicWindowHead": {
        "min_iou": "assigner.min_iou",
        "samples": "sampler.positives sampler.best sampler.others",
        "model_label_weight": "sampler.model_label_weight",
        "loss_weights": "loss_mask.loss_weight loss_dice.loss_weight loss_quality.loss_weight",
    },
    "OutlineHead": _OUTLINES,
    "GatedRefinementHead": _OUTLINES,
    "SuperpixelRefinementHead": _CLASSIFYING,
    "WeightingRefinementHead": _CLASSIFYING,
    "PixelBilateralRefinementHead": _CLASSIFYING,
}
# The type of a head that names none, by the field that holds it.
_DEFAULT_TYPES = {
    "soam_head": "AdaptiveSOAMHead",
    "window_head": "DynamicWindowHead",
    "head": "SuperpixelRefinementHead",
}


def migrate(checkpoint: Any, version: int | None = None) -> Any:
    """Bring a checkpoint up to date, in place. One of another library's model stays as it is.

    Args:
        version: Of a safetensors file's format. A pickle has none.
    """
    if not isinstance(checkpoint, dict):
        return checkpoint
    tensors, meta = checkpoint.get("state_dict", checkpoint), checkpoint.get("meta")
    if isinstance(meta, dict):
        _drop_retired(meta.get("config"))
        nest_flat_fields(meta.get("config"))
        if meta.pop("tiles_large", False):
            with suppress(TypeError, LookupError, AttributeError):
                meta["config"]["model"].setdefault("test_cfg", {}).setdefault("zoom", 1)
    if not isinstance(tensors, dict) or not any(map(_is_ours, tensors)):
        return checkpoint
    if isinstance(meta, dict) and "config" not in meta:
        # Without it, the file still opens beside its config file.
        with suppress(InputError, SyntaxError, ValueError, TypeError, LookupError, AttributeError):
            meta["config"] = storable_config(_literal_config(meta["cfg"]))
    elif version == 1 and _MARKS in tensors and not tensors[_MARKS].any():
        with suppress(TypeError, LookupError, AttributeError):  # `restored_config` names the fault
            _as_tested_without_marks(checkpoint["meta"]["config"]["model"])
    for weights in (tensors, checkpoint.get("ema_state_dict", {})):
        for prefix, places in _dynamic_heads(weights).items():
            weights.setdefault(prefix + _MARKS, places.new_zeros(_KINDS, places.shape[-1]))
    return checkpoint


def nest_flat_fields(config: Any, holder: str = "") -> None:
    """Move the heads' flat fields into their components, in place. They win over those there."""
    if not isinstance(config, dict):
        return
    kind = str(config.get("type", _DEFAULT_TYPES.get(holder))).removeprefix("mmdet.")
    for field, paths in _FLAT_FIELDS.get(kind, {}).items():
        # A field that is malformed stays, and `restored_config` names it.
        with suppress(KeyError, TypeError, ValueError):
            value = config[field]
            items = value[TUPLE] if isinstance(value, dict) else value
            for path, item in zip(paths.split(), items if " " in paths else [value], strict=True):
                part, _, name = path.rpartition(".")
                config[part or name] = {**(config.get(part) or {}), name: item} if part else item
            del config[field]
    for field, value in config.items():
        nest_flat_fields(value, field)


def _is_ours(name: Any) -> bool:
    """Whether a tensor's name shows that its model has sampfx's heads."""
    return isinstance(name, str) and ("soam_head." in name or name.endswith(_PLACES))


def _dynamic_heads(tensors: Mapping) -> dict[str, Tensor]:
    """The prefix of each detector that has a `DynamicWindowHead`, with that head's `places`."""
    return {
        name.removesuffix(_PLACES): tensor
        for name, tensor in tensors.items()
        if isinstance(name, str) and name.endswith(_PLACES)
    }


def _literal_config(text: str) -> Config:
    """Read the config that a training has stored as text, without executing it."""
    fields = {
        line.targets[0].id: ast.literal_eval(_DictDisplays().visit(line.value))
        for line in ast.parse(text).body
        if isinstance(line, ast.Assign)
        and isinstance(line.targets[0], ast.Name)
        and line.targets[0].id in ("default_scope", "model", "test_dataloader")
    }
    _drop_retired(fields)
    nest_flat_fields(fields)
    return Config(fields, format_python_code=False)


def _drop_retired(config: Any, holder: str = "") -> None:
    if isinstance(config, dict):
        for field in _RETIRED.get(holder, ()):
            config.pop(field, None)
        if holder == "test_cfg" and config.pop("closer_look", None):
            config["zoom"] = 2
        for field, value in config.items():
            _drop_retired(value, field)


class _DictDisplays(ast.NodeTransformer):
    """Turns `dict(a=1)` into `{"a": 1}`. Any other call stays, and is no literal."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Name) and node.func.id == "dict"):
            return node
        if node.args:
            return node.args[0]
        names, values = [ast.Constant(k.arg) for k in node.keywords], node.keywords
        return ast.Dict([*names], [keyword.value for keyword in values])


def _as_tested_without_marks(model: dict[str, Any]) -> None:
    """Beside marks of zero, format 1 stored newer settings than the file was run with."""
    for field in _SINCE_MARKS.split():
        model["test_cfg"].pop(field, None)
    if "refinement_head" in model:
        model["refinement_head"].pop("max_thickness", None)
    if model.get("superpixels") == {"method": "fh", "counts": [16000]}:
        model["superpixels"] = {"method": "deepfh", "counts": [16000, 5000, 2000]}
        model["superpixel_maps"] = [0, 0, 1, 2, 2]
