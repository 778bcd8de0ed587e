import json

import numpy as np
import pytest
from mmengine import Config
from mmengine.runner import Runner
from PIL import Image

import sampfx.plugin  # noqa: F401

SMALL_RESNET = {
    "type": "BranchedResNet",
    "depth": 18,
    "base_channels": 8,
    "norm_cfg": {"type": "GN", "num_groups": 2},
}


@pytest.fixture
def draw_discs():
    """Write a photograph of a red and a blue disc, and return its map of 0, 50 and 100."""

    def draw(path, index=0, radius=10):
        ys, xs = np.mgrid[:96, :96]
        labels = np.zeros((96, 96), np.uint8)
        labels[np.hypot(xs - 24 - index, ys - 30) < radius] = 50
        labels[np.hypot(xs - 68, ys - 64 + index) < radius] = 100
        colours = np.array([(90, 120, 90), (255, 0, 0), (0, 0, 255)], np.uint8)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(colours[labels // 50]).save(path)
        return labels

    return draw


@pytest.fixture
def boxed_discs(tmp_path, draw_discs):
    """A folder with images/, train.json and test.json: red is DHL, and blue is Pepsi."""
    images, boxes = [], []
    for index in range(4):
        labels = draw_discs(tmp_path / f"images/{index}.png", index, 16)
        images.append({"id": index, "file_name": f"{index}.png", "height": 96, "width": 96})
        for value, category in ((50, 1), (100, 3)):
            ys, xs = np.nonzero(labels == value)
            x, y = int(xs.min()), int(ys.min())
            shape = {"bbox": [x, y, 31, 31], "segmentation": [[x, y, x + 31, y, x, y + 31]]}
            ids = {"id": len(boxes) + 1, "image_id": index, "category_id": category}
            boxes.append({**ids, **shape, "area": 961, "iscrowd": 0})
    names = "DHL", "Fedex", "Pepsi", "Starbucks", "Texaco", "Vodafone"
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    for name in ("train.json", "test.json"):
        content = {"images": images, "annotations": boxes, "categories": categories}
        (tmp_path / name).write_text(json.dumps(content))
    return tmp_path


@pytest.fixture
def small_runner(repo_root, tmp_path, quiet_runner):
    """The runner of a config, with a narrow network that downloads nothing and small inputs."""

    def build(name, side=128, steps=2, **changes):
        config = Config.fromfile(repo_root / "configs" / name)
        _shrink(config._cfg_dict, side)
        model = config.model
        if model.get("neck", {}).get("type") == "LightPyramid":
            model.backbone = {**SMALL_RESNET, "levels": [8]}
            model.neck.update(in_channels=[8, 16, 32], widths=[8, 16], blocks=[0], channels=16)
            model.window_head.update(channels=16, blocks=1, mask_size=10)
            model.update(mixed_precision=False)
            if "whole_head" in model:
                model.whole_head.update(in_channels=[8, 16, 32], channels=16, key_channels=8)
            if "superpixels" in model:
                model.superpixels = {"method": "fh", "counts": [60, 40, 20]}
        else:
            model.backbone = SMALL_RESNET
            model.neck.update(in_channels=[8, 16, 32], channels=8)
            model.window_head.update(channels=4, objectness_widths=(8, 8), mask_width=8)
        model.test_cfg.update(windows=20, max_per_img=20)
        config.train_cfg = {"type": "IterBasedTrainLoop", "max_iters": steps, "val_interval": 999}
        config.train_dataloader.update(sampler={"type": "InfiniteSampler"}, batch_sampler=None)
        config.default_hooks.checkpoint.update(by_epoch=False, interval=steps)
        config.default_hooks.level_check.images = 4
        config.default_hooks.split_check.enable = "logos" not in str(name)  # `boxed_discs` overlap
        config.param_scheduler = config.load_from = None
        config.log_processor.by_epoch, config.randomness = False, {"seed": 0}
        config.work_dir, config.log_level = str(tmp_path / "run"), "WARNING"
        config.merge_from_dict(changes)
        return Runner.from_cfg(config)

    return build


def _shrink(node, side):
    if isinstance(node, dict):
        if "Resize" in str(node.get("type")):
            node["scale"] = (side, side)
        if "num_workers" in node:
            node["num_workers"] = 0
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        _shrink(child, side)
