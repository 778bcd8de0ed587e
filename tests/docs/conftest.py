"""A folder with every file that the manual names. Its photographs show scikit-image's coins.

The shipped models run as they are, with their default options. Only trainings are cut short.
"""

import json
import os
import shutil
from unittest.mock import patch

import numpy as np
import pytest
import torch
from mmengine import Config
from PIL import Image
from skimage import segmentation

import sampfx.plugin  # noqa: F401
from sampfx.apis import refinement
from sampfx.evaluation.classes import VOC_CLASSES
from sampfx.io.weights import read_weights
from sampfx.models.backbones.feature_cache import digest
from sampfx.models.backbones.sam2 import SAM2Encoder
from sampfx.ops.window_sampling import is_exporting
from sampfx.resources import weights_folder

from .coins import coins, coins_of_five_sizes, save_photograph
from .pages import ROOT

COINS = coins()
# To learn from: there are other objects too, and no coin is where it is in the new photograph.
UPSIDE_DOWN = COINS.with_tiles_over(1, 8, 15, 22).changed(np.flipud)
MIRRORED = COINS.with_tiles_over(2, 9, 16, 23).changed(np.fliplr)
NEW = COINS.with_tiles_over(3, 10, 17)
# For searches of hundreds of trials.
FIVE_SIZES = coins_of_five_sizes()

# Each folder of photographs, with their scenes and their annotation files.
SETS = {
    "val2017": ([COINS], "val.json"),
    "train2017": ([COINS], "train.json", "instances_train2017.json"),
    "coco/train": ([FIVE_SIZES], "coco/annotations/train.json"),
    "data/coco/train": ([UPSIDE_DOWN, MIRRORED], "data/coco/annotations/train.json"),
    "data/coco/val2017": (
        [COINS],
        "data/coco/annotations/val.json",
        "data/coco/annotations/lvis_val.json",
        "data/coco/annotations/instances_val2017.json",
    ),
    "data/mine/images": ([UPSIDE_DOWN, MIRRORED], "data/mine/train.json"),
    "data/mine/val": ([NEW], "data/mine/val.json"),
    "data/orchard/images": ([UPSIDE_DOWN, MIRRORED], "data/orchard/train.json"),
    "photos": ([COINS], "coarse_labels.json", "boxes.json"),
    "more_photos": ([COINS.changed(np.fliplr)],),
    "new_photos": ([NEW],),
}
PHOTOS = {
    "photo.jpg": COINS,
    "orchard.jpg": COINS.twice(),
    "data/minneapple/detection/train/images/a.png": COINS,
    "data/robust-mis/Training/1/raw.png": COINS,
    "data/robust-mis/Testing/Stage_3/1/raw.png": COINS,
    "bsds500/images/val/0.jpg": FIVE_SIZES,
}
LABEL_MAPS = {
    "ers/500/photos_0.png": segmentation.slic(COINS.pixels, 500, 0.1, channel_axis=None),
    "truth/photos_0.png": COINS.labels,
    "data/minneapple/detection/train/masks/a.png": COINS.labels,
    "data/robust-mis/Training/1/instrument_instances.png": COINS.labels,
    "data/robust-mis/Testing/Stage_3/1/instrument_instances.png": COINS.labels,
    "bsds500/groundTruth/val/0.png": FIVE_SIZES.labels,
}
# Results on val.json, with coarse masks and with the true ones.
COARSE = "results.json", "coarse/proposals.json", "runs/coarse/proposals.json"
EXACT = (
    "other.json",
    *(f"{run}/proposals.json" for run in ("refined", "runs/refined", "validation")),
)
CONFIGS = {
    "own.py": "sampfx::own_data/sampfx-tiny_finetune_one-core.py",
    "my_config.py": "sampfx::quick/superpixel-attentionmask_shapes.py",
}
QUICK_SIDE = 96


def annotations(scenes, file):
    """Of `scenes` by their names. The first coin of a file passes for one of VOC's classes."""
    images, objects = [], []
    for n, (name, scene) in enumerate(scenes.items(), 1):
        name = f"val2017/{name}" if "lvis" in file else name
        images.append(dict(zip(("height", "width"), scene.labels.shape, strict=True)))
        images[-1] |= {"id": n, "file_name": name}
        masks = scene.coarse_masks if "coarse" in file else scene.masks
        for box, area, rle in zip(masks.boxes, masks.areas, masks.to_rles(), strict=True):
            category = 2 if file == "train.json" and not objects else 1
            ids = {"id": len(objects) + 1, "image_id": n, "category_id": category}
            xywh = np.concatenate([box[:2], box[2:] - box[:2]]).tolist()
            objects.append({**ids, "bbox": xywh, "area": int(area), "segmentation": rle})
            if file == "boxes.json":
                del objects[-1]["segmentation"]
    categories = [{"id": n, "name": name} for n, name in enumerate(["coin", *VOC_CLASSES], 1)]
    return {"info": {}, "images": images, "annotations": objects, "categories": categories}


def results(name, kind):
    fields = "image_id", "bbox", "segmentation"
    return [
        {key: item[key] for key in fields}
        | {"file_name": name, "category_id": 1, "score": 1 - item["id"] / 100}
        for item in annotations({name: COINS}, kind)["annotations"]
    ]


@pytest.fixture(scope="session")
def files(tmp_path_factory, write_official_files):
    root = tmp_path_factory.mktemp("manual")

    def at(name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    for folder, (scenes, *lists) in SETS.items():
        named = {f"{folder.replace('/', '_')}_{n}.jpg": scene for n, scene in enumerate(scenes)}
        for name, scene in named.items():
            save_photograph(scene, at(f"{folder}/{name}"))
        for name in lists:
            at(name).write_text(json.dumps(annotations(named, name)))
    for name, scene in PHOTOS.items():
        save_photograph(scene, at(name))
    for name, labels in LABEL_MAPS.items():
        Image.fromarray(labels.astype(np.uint16)).save(at(name))
    for kind, names in (("coarse", COARSE), ("exact", EXACT)):
        text = json.dumps(results("val2017_0.jpg", kind))
        for name in names:
            at(name).write_text(text)
    at("run/proposals.json").write_text(json.dumps(results("train2017_0.jpg", "exact")))
    write_official_files(root / "data/coco")
    for name, base in CONFIGS.items():
        at(name).write_text(f"_base_ = {base!r}\n")
    for name in ("configs", "tools"):
        at(name).symlink_to(ROOT / name)
    at("trained.safetensors").symlink_to(weights_folder() / "sampfx-tiny.safetensors")
    torch.save(read_weights(weights_folder() / "deepfh-tiny.safetensors"), at("epoch_8.pth"))
    return root


def shrink(node):
    """Small inputs, and few windows, proposals and superpixels."""
    if isinstance(node, dict):
        if node.get("type") == "Resize":
            node["scale"] = (QUICK_SIDE, QUICK_SIDE)
        for key, most in (("windows", 12), ("second_looks", 2)):
            if key in node:
                node[key] = min(node[key], most)
        if node.get("type") == "ShapesDataset":
            node["length"] = 2
        if "counts" in node:
            node["counts"] = [min(count, 200) for count in node["counts"]]
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        shrink(child)


def with_short_trainings(read):
    """The quick configs, which have no weights and a test of their own, are also shrunken."""

    def fromfile(*arguments, **keywords):
        config = read(*arguments, **keywords)
        if is_quick := "expected_recall" in config:
            shrink(config._cfg_dict)
        if "train_cfg" in config and (is_quick or "SAM2Encoder" in repr(config.get("model"))):
            config.whole_steps = config.train_cfg.max_iters
            config.train_cfg.update(max_iters=2, val_interval=2)
        return config

    return staticmethod(fromfile)


@pytest.fixture(scope="module")
def shared_encodings():
    """The pages give SAM's frozen encoder the same inputs many times. It runs once for each."""
    forward, known = SAM2Encoder.forward, {}

    def remembering(encoder, images):
        if is_exporting():
            return forward(encoder, images)
        key = encoder.source, len(encoder.trunk.blocks), images.dtype, digest([images])
        if key not in known:
            known[key] = forward(encoder, images)
        return tuple(stage.clone() for stage in known[key])

    with patch.object(SAM2Encoder, "forward", remembering):
        yield


@pytest.fixture
def sandbox(files, tmp_path, monkeypatch, quiet_runner, shared_encodings):
    """Work in a copy of the files, without the user's settings."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "sandbox", symlinks=True))
    monkeypatch.setattr(Config, "fromfile", with_short_trainings(Config.fromfile))
    monkeypatch.setattr("sampfx.cli.protocol.SIZE", 2)
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SAMPFX_")}
    refinement._remembered.cache_clear()
    with patch.dict(os.environ, plain, clear=True):
        yield
    refinement._remembered.cache_clear()
