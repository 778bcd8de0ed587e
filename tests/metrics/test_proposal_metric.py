import json
import os
import pickle

import numpy as np
import pytest
import torch
import torch.distributed
import torch.multiprocessing
from mmdet.datasets.transforms import PackDetInputs
from PIL import Image

from sampfx.datasets import LoadImageFromFile, ProposalDataset
from sampfx.datasets.lazy_masks import LazyMasks
from sampfx.errors import InputError
from sampfx.evaluation.scoring import Scorer
from sampfx.metrics import ProposalMetric
from sampfx.structures.masks import CompactMasks


def rectangles(boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, 90, 120)


@pytest.fixture
def truth(tmp_path):
    """Three images: one with a crowd and an area of its own, one plain, one empty."""
    images = [{"id": key, "file_name": f"{key}.png", "height": 90, "width": 120} for key in "abc"]
    for image in images:
        Image.new("RGB", (120, 90)).save(tmp_path / image["file_name"])
    rles = rectangles([[0, 0, 32, 31], [30, 10, 100, 80]]).to_rles()
    objects = [
        {"image_id": "a", "segmentation": rles[0], "area": 1030, "category_id": 5},
        {"image_id": "a", "segmentation": rles[1], "iscrowd": 1},
        {"image_id": "b", "segmentation": [[2, 2, 22, 2, 22, 20, 2, 25]]},
        {"image_id": "b", "segmentation": rles[1]},
    ]
    (tmp_path / "truth.json").write_text(json.dumps({"images": images, "annotations": objects}))
    return str(tmp_path / "truth.json")


@pytest.fixture
def samples(truth, tmp_path):
    pack = PackDetInputs(meta_keys=("img_id", "img_path", "ori_shape", "instances"))
    dataset = ProposalDataset(
        ann_file=truth, data_prefix={"img": str(tmp_path)}, pipeline=[LoadImageFromFile(), pack]
    )
    rng, samples = np.random.default_rng(0), []
    for index in range(3):
        masks = rectangles([[0, 0, 28, 27], [30, 10, 100, 80]] * 10 + rng.normal(0, 3, (20, 4)))
        found = {"scores": torch.from_numpy(rng.random(20)).float(), "masks": LazyMasks(masks)}
        found["bboxes"] = torch.from_numpy(masks.boxes) + 0.3
        samples.append(dataset[index]["data_samples"].to_dict() | {"pred_instances": found})
    return samples


def run(samples, size=None, **settings):
    metric = ProposalMetric(**settings)
    metric.process({}, samples)
    figures = metric.evaluate(size or len(samples))
    return {name.removeprefix("proposals/"): value for name, value in figures.items()}


def with_predictions(samples, **changes):
    """Replace each named field by a function of it, or drop it for None."""
    changed = []
    for sample in samples:
        fields = sample["pred_instances"].items()
        found = {k: changes[k](v) if k in changes else v for k, v in fields if changes.get(k, True)}
        changed.append(sample | {"pred_instances": found})
    return changed


def test_equals_the_command_on_the_file_that_it_writes(samples, truth, tmp_path):
    figures = run(samples, output_dir=tmp_path / "out", budgets=[2, 50])
    assert os.listdir(tmp_path / "out") == ["proposals.json"]
    assert figures == Scorer([2, 50]).score(tmp_path / "out", truth).summary()
    assert figures == run(samples, ann_file=truth, budgets=[2, 50])
    assert 0 < figures["AR@2"] < figures["AR@50"] < 1


def test_boundaries_and_unseen_classes_equal_the_commands(samples, truth, tmp_path):
    figures = run(samples, ann_file=truth, output_dir=tmp_path / "out", boundaries=True, seen=[5])
    assert figures == Scorer(boundaries=True, seen={5}).score(tmp_path / "out", truth).summary()
    assert 0 < figures["UE"] < figures["BR"] < 1
    assert figures["AR_seen@100"] != figures["AR_unseen@100"]
    assert run(samples, boundaries=True)["BR_s"] == figures["BR_s"]
    with pytest.raises(InputError, match="ann_file"):
        ProposalMetric(seen="voc")


def test_takes_the_predictions_of_other_detectors(samples):
    figures = run(samples)
    assert run(with_predictions(samples, masks=lambda m: torch.from_numpy(m.numpy()))) == figures
    assert run(with_predictions(samples, masks=lambda m: m.compact.to_rles())) == figures
    boxes_only = run(with_predictions(samples, masks=None))
    assert boxes_only == {name: value for name, value in figures.items() if "box" in name}
    from_masks = run(with_predictions(samples, bboxes=None))
    assert run(with_predictions(samples, bboxes=torch.zeros_like)) == from_masks != figures


def test_no_predictions(samples):
    none = dict.fromkeys(["masks", "scores", "bboxes"], lambda values: values[:0])
    assert run(with_predictions(samples, **none))["AR@100"] == 0


def test_keeps_no_masks(samples):
    metric = ProposalMetric()
    metric.process({}, samples)
    assert len(pickle.dumps(metric.results)) < 3000


def test_says_what_it_lacks(samples):
    with pytest.raises(InputError, match="image 'a'.*size"):
        run(with_predictions(samples, masks=lambda masks: masks.resize((45, 60))))
    del samples[0]["instances"]
    with pytest.raises(InputError, match="ann_file.*meta_keys"):
        run(samples)


def test_two_ranks_count_a_padded_image_once(samples, truth, tmp_path):
    def work(rank):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = f"file://{tmp_path}/store"
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        # As mmengine's sampler deals three images to two ranks.
        share = (samples * 2)[rank:4:2]
        figures = run(share, 3, output_dir=tmp_path / "out", collect_dir=str(tmp_path / "parts"))
        (tmp_path / f"{rank}.json").write_text(json.dumps(figures))

    expected = run(samples)
    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
    for rank in range(2):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == expected
    assert len(json.loads((tmp_path / "out/proposals.json").read_text())) == 60
    assert Scorer().score(tmp_path / "out", truth).summary() == expected
