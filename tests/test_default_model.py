"""The shipped weights, on the backbone that the model hub supplies."""

import json
from functools import cache

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.runner import Runner
from PIL import Image
from skimage import data

import sampfx
from sampfx.apis.shipped_models import DEFAULT_MODEL, find_model, shipped_models
from sampfx.evaluation.scoring import Scorer
from sampfx.io.weights import read_weights
from sampfx.ops.boxes import box_iou
from sampfx.structures.masks import CompactMasks

CUP = 170, 15, 412, 308  # in scikit-image's photograph of a coffee


# A sample; its subject's box; xy points all over the subject; and some beside it.
SUBJECTS = {
    "astronaut": (
        data.astronaut,
        (20, 15, 365, 512),
        [(225, 40), (225, 120), (100, 300), (200, 400), (320, 300), (50, 420)],
        [(110, 120), (330, 100), (390, 430), (30, 100)],
    ),
    "cat": (
        data.chelsea,
        (0, 0, 380, 300),
        [(170, 113), (315, 135), (265, 245), (200, 30), (50, 230)],
        [(430, 100), (430, 230)],
    ),
    "cup": (data.coffee, CUP, [(290, 40), (230, 160), (290, 240)], [(130, 260), (520, 100)]),
    "saucer": (
        data.coffee,
        (75, 70, 482, 392),
        [(120, 240), (280, 360), (450, 230)],
        [(290, 150), (40, 200), (540, 330)],
    ),
    "motorcycle": (
        lambda: data.stereo_motorcycle()[0],
        (90, 75, 685, 450),
        [(200, 320), (260, 195), (420, 205), (370, 310), (535, 155), (600, 380)],
        [(350, 450), (60, 400), (690, 220), (240, 40)],
    ),
}


@pytest.fixture(scope="module")
def propose():
    proposer = sampfx.Proposer(device="cpu")
    return cache(lambda sample: proposer(sample()))


@pytest.fixture(scope="module")
def proposals(propose):
    return propose(data.coffee)


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_samples_subject_is_one_whole_object(propose, name):
    sample, box, on, beside = SUBJECTS[name]
    objects = propose(sample).objects()
    labels = objects.label_map()

    (number,) = {labels[y, x] for x, y in on}

    assert number and number not in {labels[y, x] for x, y in beside}
    assert box_iou(objects.boxes[number - 1], np.array(box)) > 0.8


def test_noise_holds_no_object(propose):
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    assert not len(propose(lambda: noise).objects())


@pytest.mark.parametrize("model", shipped_models(), ids=lambda model: model.name)
def test_its_file_says_what_it_trained_on(model):
    sources = " ".join(read_weights(model.weights)["meta"]["trained_on"])
    assert "train2017" in sources and "val2017" not in sources


def test_it_finds_the_cup_among_its_first_ten(proposals):
    assert len(proposals) > 900
    assert np.abs(proposals[:10].boxes - CUP).max(1).min() < 15


def test_mmdets_test_loop_scores_what_the_proposer_gives(proposals, tmp_path):
    Image.fromarray(data.coffee()).save(tmp_path / "coffee.png")
    # Some proposals, shifted, stand in for objects, so that the recall is neither 0 nor 1.
    shifted = CompactMasks.from_dense(np.roll(proposals[::40].masks, 2, axis=2))
    annotations = {
        "images": [{"id": 1, "file_name": "coffee.png", "height": 400, "width": 600}],
        "annotations": [{"image_id": 1, "segmentation": rle} for rle in shifted.to_rles()],
    }
    (tmp_path / "truth.json").write_text(json.dumps(annotations))
    (tmp_path / "results.json").write_text(json.dumps(proposals.to_coco(1, "coffee.png")))
    config_file, weights = find_model(DEFAULT_MODEL)
    config = Config.fromfile(config_file)
    config.test_dataloader.dataset.update(
        data_root=str(tmp_path), ann_file="truth.json", data_prefix={"img": ""}
    )
    config.update(work_dir=str(tmp_path), load_from=str(weights), log_level="WARNING")

    figures = Runner.from_cfg(config).test()

    expected = Scorer().score(tmp_path / "results.json", tmp_path / "truth.json").summary()
    assert 0 < expected["AR@100"] < expected["AR@1000"] < 1
    if not torch.cuda.is_available():
        for name in ("AR@10", "AR@100", "AR@1000"):
            assert figures[f"proposals/{name}"] == pytest.approx(expected[name])


@pytest.mark.parametrize(
    ("model", "recall"),
    [("sampfx-tiny", 0.519), ("sampfx-fast", 0.414), ("attentionmask-r34", 0.319)],
)
def test_its_recall_on_real_annotations_stays(shared_data, tmp_path, model, recall):
    content = json.loads((shared_data / "coco/annotations/val.json").read_bytes())
    images = {image["id"]: image for image in content["images"][:6]}
    objects = [item for item in content["annotations"] if item["image_id"] in images]
    truth, results = tmp_path / "truth.json", tmp_path / "results.json"
    truth.write_text(json.dumps(content | {"images": [*images.values()], "annotations": objects}))
    proposer, records = sampfx.Proposer(model, top=100, device="cpu"), []
    for key, image in images.items():
        records += proposer(shared_data / "coco/val2017" / image["file_name"]).to_coco(key)
    results.write_text(json.dumps(records))

    # bfloat16 and float32 differ by a few objects' last threshold.
    assert Scorer().score(results, truth).summary()["AR@100"] == pytest.approx(recall, abs=0.02)
