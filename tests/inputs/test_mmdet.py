"""The same twins through MMDetection's runner and inference, and what ties each config to them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, DefaultScope
from mmengine.dataset import pseudo_collate
from mmengine.runner import Runner
from PIL import Image

import sampfx.plugin  # noqa: F401
from sampfx.datasets.lazy_masks import as_compact
from sampfx.errors import InputError

CONFIGS = Path(__file__).parents[2] / "configs"
LOAD = {"type": "LoadImageFromFile", "imdecode_backend": "sampfx"}
TRAINING = [LOAD, {"type": "LoadObjects"}, {"type": "PackDetInputs"}]


@pytest.fixture(autouse=True)
def mmdet_scope():
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield


def dataset_of(folder, pipeline, **options):
    return {"type": "ProposalDataset", "ann_file": folder.truth, "pipeline": pipeline, **options}


def nodes(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list | tuple) else ():
        yield from nodes(child)


def test_every_config_reads_its_files_through_our_loader_and_data_sets():
    for path in sorted(CONFIGS.rglob("*.py")):
        # The other configs only inherit theirs.
        if not re.search('"LoadImage|"mmdet::(?!_base_)|Dataset"', source := path.read_text()):
            continue
        fields = {k: v for k, v in Config.fromfile(path).items() if "pipeline" not in k}
        for node in nodes(fields):
            if str(node.get("type")).startswith("LoadImage"):
                assert node.get("imdecode_backend") == "sampfx", path
            # mmdet's detectors of 80 classes keep their base's data set, as docs/inputs.md says.
            if node.get("type") == "CocoDataset":
                assert '"mmdet::' in source and 'AttentionMask"' not in source, path


def test_training_and_testing_give_the_same(twins, tmp_path, quiet_runner):
    outcomes = []
    for folder in twins:
        config = Config.fromfile(CONFIGS / "quick/sampfx_shapes.py")
        pack = Config.fromfile(CONFIGS / "_base_/datasets/coco.py").test_pipeline[-1]
        # The third batch has no object.
        config.train_dataloader.sampler.shuffle = False
        config.train_dataloader.dataset = dataset_of(folder, TRAINING)
        config.test_dataloader.dataset = dataset_of(folder, [LOAD, pack], test_mode=True)
        out = tmp_path / folder.root.name
        coco = {"type": "CocoMetric", "metric": "segm"}
        config.test_evaluator = [{"type": "ProposalMetric", "output_dir": str(out)}, coco]
        config.model.test_cfg.update(windows=10, max_per_img=5)
        config.update(val_dataloader=None, val_evaluator=None, val_cfg=None, log_level="ERROR")
        config.train_cfg.max_iters, config.work_dir = 3, str(out)
        config.default_hooks.split_check.enable = False
        runner = Runner.from_cfg(config)

        weights, scores = runner.train().state_dict(), runner.test()

        records = json.loads((out / "proposals.json").read_text())
        assert [*dict.fromkeys(record["file_name"] for record in records)] == folder.names
        assert all(tensor.isfinite().all() for tensor in weights.values())
        outcomes.append((weights, scores, [record["segmentation"] for record in records]))
    torch.testing.assert_close(outcomes[0][0], outcomes[1][0])
    assert outcomes[0][1:] == outcomes[1][1:]


@pytest.mark.parametrize("name", ["attentionmask", "sampfx"])
def test_nothing_is_learnt_from_a_crowd_but_something_from_background(twins, name):
    model = MODELS.build(Config.fromfile(CONFIGS / f"quick/{name}_shapes.py").model)
    larger_than_a_window = {"type": "Resize", "scale": (384, 288)}
    dataset = DATASETS.build(
        dataset_of(twins[0], [*TRAINING[:2], larger_than_a_window, TRAINING[2]])
    )

    def loss(item):
        batch = model.data_preprocessor(pseudo_collate([item]), True)
        return model.parse_losses(model(**batch, mode="loss"))[0].item()

    info = dataset.get_data_info(4)
    info["instances"][0]["mask"] = [[0, 0, 64, 0, 64, 48, 0, 48]]
    assert loss(dataset.pipeline(info)) == 0 < loss(dataset[5])


def test_classes_become_labels_in_the_order_given(twins, tmp_path, caplog):
    truth = json.loads(Path(twins[0].truth).read_text())
    truth["categories"] = [{"id": key, "name": name} for key, name in enumerate("abcd")]
    for number, item in enumerate(truth["annotations"]):
        item |= {"image_id": 1, "category_id": str(number)}
    (tmp_path / "named.json").write_text(json.dumps(truth))
    files = {"ann_file": str(tmp_path / "named.json"), "data_prefix": {"img": twins[0].photos}}

    dataset = DATASETS.build(dataset_of(twins[0], [], **files, classes=("c", "a")))

    assert [item["bbox_label"] for item in dataset[0]["instances"]] == [1, 0]
    assert dataset.metainfo["classes"] == ("c", "a") and "3 objects of other" in caplog.text
    with pytest.raises(InputError, match="named.json has no category 'e'"):
        DATASETS.build(dataset_of(twins[0], [], **files, classes=("a", "e")))


def test_a_training_passes_over_an_unreadable_photograph_on_request(twins, tmp_path, caplog):
    (tmp_path / "cut.png").write_bytes(Path(twins[0].photos, "0.png").read_bytes()[:500])
    dataset = DATASETS.build(dataset_of(twins[0], [{**LOAD, "ignore_empty": True}]))
    assert dataset.pipeline({"img_path": tmp_path / "cut.png"}) is None
    assert "cut.png" in caplog.text


@pytest.mark.parametrize("kind", ["inference_detector", "DetInferencer"])
def test_inference_takes_every_kind_of_file_and_array(twins, small_proposer, kind):
    files = small_proposer["config"], small_proposer["checkpoint"]
    inferencer = DetInferencer(*files, device="cpu", show_progress=False)
    model = init_detector(*files, device="cpu")

    def masks(image):
        if kind == "inference_detector":
            sample = inference_detector(model, image)
        else:
            (sample,) = inferencer(image, return_datasamples=True)["predictions"]
        return as_compact(sample.pred_instances.masks).to_rles()

    grey = np.asarray(Image.open(Path(twins[0].photos, "1.png")))[..., 0]
    expected = masks(np.dstack([grey] * 3))
    for image in (str(Path(twins[1].photos, "a.png")), grey, grey / 255, grey * np.uint16(257)):
        assert expected and masks(image) == expected
    with pytest.raises(InputError, match="nan"):
        masks(np.full((9, 9, 3), np.nan))
