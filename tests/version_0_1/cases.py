"""Configs and weights as version 0.1 stored them. That version ran this file to write results.json.

It had other weights for DeepFH than are shipped now, which moves the areas by under 0.5 %.
own_data.txt is its config for fine-tuning, which users copied.
"""

import json
import re
import tempfile
import zlib
from pathlib import Path

import torch
import torch.nn.functional as F
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, DefaultScope
from mmengine.dataset import pseudo_collate

import sampfx.plugin  # noqa: F401

FOLDER = Path(__file__).parent
PREPROCESSOR = {
    "type": "DetDataPreprocessor",
    "mean": [120] * 3,
    "std": [58] * 3,
    "bgr_to_rgb": True,
}
SHAPES = {"type": "ShapesDataset", "size": (120, 160), "object_sizes": (30, 90), "length": 2}
COPIES = {"masks": {}, "boxes": {"shapes": "boxes"}, "tiles": {"tile": 128}}
COPIES["tiled boxes"] = COPIES["boxes"] | COPIES["tiles"]
# What a training wrote into its folder, with narrower layers for the papers' model.
DUMPS = {
    "default": """dict(
        type="SuperpixelAttentionMask", levels=[8, 16, 32, 64, 128],
        backbone=dict(type="FrozenBackbone"),
        neck=dict(type="LightPyramid", in_channels=[32, 64, 256, 256]),
        soam_head=dict(type="AdaptiveSOAMHead"),
        window_head=dict(type="DynamicWindowHead", samples=(24, 12, 4), novelty=0.35,
            attention_power=0.5, second_looks=150),
        outline_head=dict(type="OutlineHead"),
        superpixels=dict(method="deepfh", counts=[16000, 5000, 2000]),
        superpixel_maps=[0, 0, 1, 2, 2], refinement_only=False,
        refinement_head=dict(type="GatedRefinementHead", guide_channels=10, loss_grid=96,
            edge_weight=8),
        train_cfg=dict(windows=200),
        test_cfg=dict(windows=1200, max_per_img=1000, nms=dict(sigma=1.5), refined_nms=None))""",
    "papers": """dict(
        type="SuperpixelAttentionMask", levels=[8, 16, 24, 32],
        backbone=dict(type="BranchedResNet", depth=18, base_channels=4,
            norm_cfg=dict(type="GN", num_groups=2)),
        neck=dict(type="ResidualPyramid", in_channels=[4, 8, 16], channels=8),
        soam_head=dict(type="SOAMHead", hidden=[8], negatives_per_positive=3, loss_weight=0.25),
        window_head=dict(type="WindowHead", channels=4, mask_size=40, fit=(4, 8),
            centre_tolerance=1.25, samples=(32, 32, 16), mask_samples=64,
            loss_weights=(0.5, 1.25, 1.25)),
        superpixels=dict(method="fh", counts=[400, 300, 200, 100]),
        refinement_head=dict(type="SuperpixelRefinementHead", channels=8, hidden=[8, 8],
            bilateral=(0.25, 0.4, 0.08), threshold=0.3, opening="cross", closing="cross",
            loss_weight=1.0),
        test_cfg=dict(windows=1000, max_per_img=1000, mask_threshold=0.5,
            refined_nms=dict(iou_threshold=0.95)))""",
}


@MODELS.register_module(force=True)
class WavesOfColour(torch.nn.Module):
    """Stands in for SAM 2.1's encoder."""

    def __init__(self):
        super().__init__()
        self.pitches = torch.nn.Parameter(torch.linspace(0.3, 3, 256)[:, None, None])

    def init_weights(self):
        pass

    def forward(self, images):
        return [
            (F.avg_pool2d(images, stride)[:, torch.arange(n) % 3] * self.pitches[:n]).sin()
            for stride, n in ((4, 32), (8, 64), (16, 256), (32, 256))
        ]


def _as_model(name, preprocessor=PREPROCESSOR):
    return f"model = {DUMPS[name]}\nmodel.update(_delete_=True, data_preprocessor={preprocessor})"


def config_of(name, folder, inherits_todays=False):
    """With little to compute, in float32, which every processor rounds alike."""
    text = (FOLDER / "own_data.txt").read_text()
    if inherits_todays:  # with the changelog's upgrade step
        text = text.replace("sampfx/sampfx-tiny.py", "sampfx/sampfx-tiny_fh.py")
        text += "model.update(whole_head=None)\nmodel['window_head'].update(object_scores=False)\n"
    else:
        default = "sampfx::sampfx/sampfx-tiny.py"
        model = _as_model("default", "_base_.model.data_preprocessor")
        (folder / "base.py").write_text(f"_base_ = {default!r}\n{model}")
        text = text.replace(default, "./base.py")
    for field, value in ({"input_size": 224} | COPIES.get(name, {})).items():
        text = re.sub(rf"(?m)^{field} = .*", f"{field} = {value!r}", text)
    if name in DUMPS:
        text += _as_model(name)
    (folder / "mine.py").write_text(text)
    config = Config.fromfile(folder / "mine.py")
    model = config.model
    if model.backbone.type == "FrozenBackbone":
        encoder = {"type": "WavesOfColour"}
        model.backbone = {"type": "FrozenBackbone", "backbone": encoder, "mixed_precision": False}
        model.window_head.second_looks = 10
    model.mixed_precision, model.data_preprocessor.pad_size_divisor = False, 32
    model.test_cfg.update(windows=60, max_per_img=30)
    for loader in (config.train_dataloader, config.test_dataloader):
        loader.dataset = {**SHAPES, "pipeline": loader.dataset.pipeline}
    return config


def build(config):
    with DefaultScope.overwrite_default_scope("mmdet"):
        return MODELS.build(config.model)


def weights_of(model):
    """Each parameter is drawn by its name, so one that has been renamed changes the results."""
    weights = {}
    for name, parameter in model.named_parameters():
        random = torch.Generator().manual_seed(zlib.crc32(name.encode()))
        values = torch.randn(parameter.shape, generator=random)
        if parameter.ndim > 1:
            weights[name] = 0.7 * values / parameter[0].numel() ** 0.5
        else:
            weights[name] = 0.1 * values + name.endswith("weight")
    return weights


@torch.no_grad()
def results_of(model, config):
    """The ten best masks. An optimiser's stored state also needs the order of the parameters."""
    with DefaultScope.overwrite_default_scope("mmdet"):
        batch = pseudo_collate([DATASETS.build(config.test_dataloader.dataset)[0]])
    found = model.eval().test_step(batch)[0].pred_instances[:10]
    return {
        "order": zlib.crc32(" ".join(dict(model.named_parameters())).encode()),
        "scores": [round(score, 5) for score in found.scores.tolist()],
        "areas": found.masks.areas.tolist(),
    }


if __name__ == "__main__":
    lines = []
    for case in [*COPIES, *DUMPS]:
        with tempfile.TemporaryDirectory() as temporary:
            settings = config_of(case, Path(temporary))
        detector = build(settings)
        detector.load_state_dict(weights_of(detector))
        lines.append(f'"{case}": {json.dumps(results_of(detector, settings))}')
    (FOLDER / "results.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
