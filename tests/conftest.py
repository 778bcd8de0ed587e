import gc
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent

REFINER = """
model = dict(
    type="MaskRefiner",
    levels=[8, 16],
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[128] * 3, std=[64] * 3, bgr_to_rgb=True
    ),
    backbone=dict(type="ResNet", depth=18, base_channels=4, out_indices=(0, 1, 2)),
    neck=dict(type="AnyPyramid", in_channels=[4, 8, 16], strides=[4, 8, 16], channels=8),
    window_head=dict(type="PromptedWindowHead", channels=8, blocks=1, mask_size=20),
    superpixels=dict(method="fh", counts=[100]),
    superpixel_maps=[0, 0],
    refinement_head=dict(type="GatedRefinementHead", channels=8, rounds=1),
    test_cfg=dict(input_size=96, min_gain=-1),
)
"""

# The same examples on every run, and no deadline: a kernel's first call compiles it.
settings.register_profile("sampfx", deadline=None, derandomize=True, database=None)
settings.load_profile("sampfx")


@pytest.fixture(scope="session")
def repo_root():
    return ROOT


@pytest.fixture(scope="session")
def shared_data():
    """The folder of annotated photographs: `SAMPFX_TEST_DATA`, or ../shared/data."""
    folder = Path(os.environ.get("SAMPFX_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"needs annotated photographs in {folder}")
    return folder


@pytest.fixture(scope="session")
def run_python():
    """Run a fresh interpreter, which must succeed, and return what it printed."""

    def run(*arguments, cwd=None, env=None):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-5000:]
        return done.stdout

    return run


@pytest.fixture(scope="session")
def run_tool():
    """Run one of mmdet's scripts in this process, which has imported mmdet already."""
    import mmdet

    def run(name, *arguments):
        script = str(Path(mmdet.__file__).parent / ".mim/tools" / name)
        with patch.object(sys, "argv", [script, *map(str, arguments)]), patch.dict(os.environ):
            runpy.run_path(script, run_name="__main__")

    return run


@pytest.fixture(scope="session")
def write_official_files():
    """Twelve photographs of a square, in the layouts of COCO 2014 or 2017 and of LVIS v1.

    As in the real files, the lists are unsorted, and LVIS validates on some of train2014.
    """
    from PIL import Image

    members = {
        "instances_train2014": [8, 1, 3, 5, 7, 9],
        "instances_val2014": [12, 10, 2, 4, 6, 11],
        "lvis_v1_train": [2, 4, 6, 7, 8, 9, 10],
        "lvis_v1_val": [12, 11, 5, 3, 1],
    }
    square = {"bbox": [8, 8, 32, 32], "segmentation": [[8, 8, 40, 8, 40, 40, 8, 40]], "area": 1024}

    def name_of(key, year):
        if year == 2017:
            return f"{'val' if key > 10 else 'train'}2017/{key:012}.jpg"
        folder = "train2014" if key in members["instances_train2014"] else "val2014"
        return f"{folder}/COCO_{folder}_{key:012}.jpg"

    def write(root, year=2014):
        for key in range(1, 13):
            (file := root / name_of(key, year)).parent.mkdir(parents=True, exist_ok=True)
            picture = Image.new("RGB", (64, 48), (20 * key, 90, 90))
            picture.paste((250, 250, 0), (8, 8, 40, 40))
            picture.save(file)
        (root / "annotations").mkdir(exist_ok=True)
        for stem, ids in members.items():
            images = [{"id": key, "height": 48, "width": 64} for key in ids]
            objects = [{"id": key, "image_id": key, "category_id": 1, **square} for key in ids]
            for image, item in zip(images, objects, strict=True):
                name = name_of(image["id"], 2017 if "lvis" in stem else 2014)
                image["coco_url"] = f"http://images.cocodataset.org/{name}"
                if "lvis" not in stem:
                    image["file_name"], item["iscrowd"] = Path(name).name, 0
            classes = [{"id": 1, "name": "square"}]
            content = {"info": {}, "images": images, "annotations": objects, "categories": classes}
            (root / f"annotations/{stem}.json").write_text(json.dumps(content))
        return root

    return write


def pytest_collection_finish():
    """mmengine collects garbage for every data set, which would go through all that is imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def quiet_runner(monkeypatch):
    """Describing the machine and formatting the config outlast a training."""
    from mmengine import Config
    from mmengine.runner import Runner

    monkeypatch.setattr(Runner, "_log_env", lambda *arguments: None)
    monkeypatch.setattr(Config, "pretty_text", "")


def untrained(config, folder):
    import torch
    from mmdet.registry import MODELS
    from mmengine import Config, DefaultScope

    import sampfx.plugin  # noqa: F401
    from sampfx.io.weights import save_weights

    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(Config.fromfile(config).model)
    save_weights(folder / "weights.safetensors", model.state_dict())
    return {"config": str(config), "checkpoint": str(folder / "weights.safetensors")}


@pytest.fixture(scope="session")
def small_refiner(tmp_path_factory):
    """The files of an untrained refiner that takes every change."""
    folder = tmp_path_factory.mktemp("refiner")
    (folder / "refiner.py").write_text(REFINER)
    return untrained(folder / "refiner.py", folder)


@pytest.fixture(scope="session")
def small_proposer(tmp_path_factory, repo_root):
    return untrained(repo_root / "configs/quick/sampfx_shapes.py", tmp_path_factory.mktemp("ours"))
