"""A folder with every file that the manual names, and shrunken models that need no network."""

import json
import os
import shutil
import socket
from unittest.mock import patch

import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.runner import Runner
from PIL import Image

import sampfx.plugin  # noqa: F401
from sampfx.apis import refinement
from sampfx.evaluation.classes import VOC_CLASSES
from sampfx.io.weights import read_weights
from sampfx.resources import weights_folder
from sampfx.structures.masks import CompactMasks

from .pages import ROOT

HEIGHT, WIDTH = 72, 96
OBJECTS = {"person": (8, 6, 32, 40), "car": (52, 10, 36, 26), "dining table": (46, 42, 44, 26)}
CLASSES = dict.fromkeys([*OBJECTS, *VOC_CLASSES])

# Each folder of photographs, with their number and their annotation files.
SETS = {
    "val2017": (2, "val.json", "coarse_labels.json"),
    "train2017": (2, "train.json", "instances_train2017.json"),
    "data/coco/train": (2, "data/coco/annotations/train.json"),
    "data/coco/val2017": (
        1,
        "data/coco/annotations/val.json",
        "data/coco/annotations/instances_val2017.json",
    ),
    "data/mine/images": (2, "data/mine/train.json", "data/mine/val.json"),
    "data/orchard/images": (2, "data/orchard/train.json"),
    "photos": (1, "coarse_labels.json"),
    "more_photos": (1,),
    "new_photos": (1,),
}
PHOTOS = (
    "photo.jpg",
    "orchard.jpg",
    "data/minneapple/detection/train/images/a.png",
    "data/robust-mis/Training/1/raw.png",
    "data/robust-mis/Testing/Stage_3/1/raw.png",
)
LABEL_MAPS = (
    "ers/500/photos_0.png",
    "truth/photos_0.png",
    "data/minneapple/detection/train/masks/a.png",
    "data/robust-mis/Training/1/instrument_instances.png",
    "data/robust-mis/Testing/Stage_3/1/instrument_instances.png",
)
# Results on val.json.
RUNS = "coarse", "refined", "validation", "runs/coarse", "runs/refined"
RESULTS = "results.json", "other.json", *(f"{folder}/proposals.json" for folder in RUNS)
CONFIGS = {
    "own.py": "sampfx::own_data/sampfx-tiny_finetune.py",
    "my_config.py": "sampfx::quick/superpixel-attentionmask_shapes.py",
}


def annotations(names, masks):
    images, objects = [], []
    for n, name in enumerate(names, 1):
        images.append({"id": n, "file_name": name, "height": HEIGHT, "width": WIDTH})
        for category, (box, rle) in enumerate(zip(OBJECTS.values(), masks, strict=True), 1):
            ids = {"id": len(objects) + 1, "image_id": n, "category_id": category}
            objects.append({**ids, "bbox": box, "area": box[2] * box[3], "segmentation": rle})
    categories = [{"id": n, "name": name} for n, name in enumerate(CLASSES, 1)]
    return {"info": {}, "images": images, "annotations": objects, "categories": categories}


def results(content):
    names = {image["id"]: image["file_name"] for image in content["images"]}
    fields = "image_id", "bbox", "segmentation"
    return [
        {key: item[key] for key in fields}
        | {"file_name": names[item["image_id"]], "category_id": 1, "score": 1 - item["id"] / 10}
        for item in content["annotations"]
    ]


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("manual")

    def at(name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    labels = np.zeros((HEIGHT, WIDTH), np.uint8)
    for n, (x, y, width, height) in enumerate(OBJECTS.values(), 1):
        labels[y : y + height, x : x + width] = n
    masks = CompactMasks.from_dense(labels == np.arange(1, 4)[:, None, None]).to_rles()
    colours = np.array([(90, 120, 90), (220, 30, 30), (30, 30, 220), (220, 220, 30)])
    noise = np.random.default_rng(0).integers(-20, 20, (HEIGHT, WIDTH, 3))
    photo = Image.fromarray((colours[labels] + noise).astype(np.uint8))

    for folder, (count, *lists) in SETS.items():
        names = [f"{folder.replace('/', '_')}_{n}.jpg" for n in range(count)]
        for name in names:
            photo.save(at(f"{folder}/{name}"))
        for name in lists:
            at(name).write_text(json.dumps(annotations(names, masks)))
    for name in PHOTOS:
        photo.save(at(name))
    for name in LABEL_MAPS:
        Image.fromarray(labels).save(at(name))
    for name in RESULTS:
        at(name).write_text(json.dumps(results(json.loads(at("val.json").read_text()))))
    at("run/proposals.json").write_text(
        json.dumps(results(json.loads(at("train.json").read_text())))
    )
    for name, base in CONFIGS.items():
        at(name).write_text(f"_base_ = {base!r}\n")
    for name in ("configs", "tools"):
        at(name).symlink_to(ROOT / name)
    at("trained.safetensors").symlink_to(weights_folder() / "sampfx-tiny.safetensors")
    torch.save(read_weights(weights_folder() / "deepfh-tiny.safetensors"), at("epoch_8.pth"))
    return root


class TinyEncoder(torch.nn.Module):
    """Stands in for SAM 2.1's, under the shipped heads: the mean colours, in as many channels."""

    def __init__(self, **source):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(()))

    def init_weights(self):
        pass

    def forward(self, images):
        return tuple(
            torch.nn.functional.avg_pool2d(images * self.gain, stride)[:, torch.arange(count) % 3]
            for stride, count in ((4, 32), (8, 64), (16, 256), (32, 256))
        )


def shrink(node):
    """Small inputs, and few windows, proposals and superpixels."""
    if isinstance(node, dict):
        if node.get("type") == "Resize":
            node["scale"] = (WIDTH, WIDTH)
        for key, most in (("input_size", WIDTH), ("windows", 12), ("second_looks", 2)):
            if key in node:
                node[key] = min(node[key], most)
        if node.get("type") == "ShapesDataset":
            node["length"] = 2
        if "counts" in node:
            node["counts"] = [min(count, 200) for count in node["counts"]]
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        shrink(child)


def read_shrunken(read):
    def fromfile(*arguments, **keywords):
        config = read(*arguments, **keywords)
        is_ours = "SAM2Encoder" in repr(config.get("model")) or "expected_recall" in config
        if is_ours and "train_cfg" in config:  # that of a stored model is shrunken already
            shrink(config._cfg_dict)
            config.whole_steps = config.train_cfg.max_iters
            config.train_cfg.update(max_iters=2, val_interval=2)
        return config

    return staticmethod(fromfile)


@pytest.fixture
def sandbox(files, tmp_path, monkeypatch):
    """Work in a copy of the files, without the network or the user's settings."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "sandbox", symlinks=True))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("needs the network"))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setitem(MODELS.module_dict, "SAM2Encoder", TinyEncoder)
    monkeypatch.setattr("sampfx.evaluation.level_fit.INPUT_SIZES", (WIDTH,))
    monkeypatch.setattr("sampfx.apis.adaptation.views.VIEWS", 2)
    # On the stand-in encoder no proposal fits an object, which `adapt` would rightly refuse.
    monkeypatch.setattr("sampfx.apis.adaptation.learning.MIN_IOU", 0)
    monkeypatch.setattr(Config, "fromfile", read_shrunken(Config.fromfile))
    # Describing the machine and formatting the config take longer than these trainings.
    monkeypatch.setattr(Runner, "_log_env", lambda *_: None)
    monkeypatch.setattr(Config, "pretty_text", "")
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SAMPFX_")}
    refinement._remembered.cache_clear()
    with patch.dict(os.environ, plain, clear=True):
        yield
    refinement._remembered.cache_clear()
