import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from mmcv.transforms import LoadImageFromFile as MmcvLoader
from mmdet.registry import DATASETS, TRANSFORMS
from mmengine import Config, DefaultScope
from PIL import Image

import sampfx.plugin  # noqa: F401
from sampfx.datasets import ProposalDataset
from sampfx.datasets.proposal_dataset import split_ids
from sampfx.errors import InputError
from sampfx.io.images import read_image

CONFIGS = Path(__file__).parents[2] / "configs/_base_/datasets"
LOAD = [dict(type="LoadImageFromFile", imdecode_backend="sampfx"), dict(type="LoadObjects")]
PACK = dict(type="PackDetInputs")


@pytest.fixture(autouse=True)
def mmdet_scope():
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield


@pytest.fixture
def root(tmp_path):
    """Ten images of 40x60. The first has an object, a crowd and an outline around no pixel.

    The last has an object.
    """
    (tmp_path / "photos").mkdir()
    images = [dict(id=f"i{n}", file_name=f"{n}.png", height=40, width=60) for n in range(10)]
    for image in images:
        Image.new("RGB", (60, 40), (10, 20, 30)).save(tmp_path / "photos" / image["file_name"])
    objects = [
        dict(category_id=77, bbox=[0, 0, 60, 40], segmentation=[[4, 6, 20, 6, 20, 30, 4, 30]]),
        dict(category_id="x", iscrowd=1, segmentation=dict(size=[40, 60], counts=[2000, 400])),
        dict(category_id=1, segmentation=[[1, 1, 1.1, 1, 1.1, 1.1]]),
    ]
    objects = [dict(item, image_id="i0") for item in objects] + [dict(objects[0], image_id="i9")]
    content = dict(images=images, annotations=objects)
    (tmp_path / "all.json").write_text(json.dumps(content))
    return tmp_path


def build(root, **options):
    return ProposalDataset(data_root=str(root), ann_file="all.json", **options)


def ids(dataset):
    return [dataset.get_data_info(index)["img_id"] for index in range(len(dataset))]


def test_objects_follow_resizing_and_flipping_and_crowds_are_set_apart(root):
    augment = [dict(type="Resize", scale=(120, 80)), dict(type="RandomFlip", prob=1.0)]
    dataset = build(root, data_prefix=dict(img="photos"), pipeline=[*LOAD, *augment, PACK])
    item = dataset[0]
    objects, crowds = item["data_samples"].gt_instances, item["data_samples"].ignored_instances
    assert item["inputs"][:, 0, 0].tolist() == [30, 20, 10]
    assert objects.labels.tolist() == [0]
    assert objects.bboxes.tensor.tolist() == [[80, 12, 112, 60]]
    assert objects.masks.compact.boxes.tolist() == [[80, 12, 112, 60]]
    assert crowds.bboxes.tensor.tolist() == [[0, 0, 20, 80]]
    assert len(dataset[1]["data_samples"].gt_instances) == 0
    assert dataset.metainfo["classes"] == ("object",)


def test_mmdets_own_annotation_loader_works_too(root):
    theirs = dict(type="LoadAnnotations", with_mask=True)
    masks = build(root, pipeline=[LOAD[0], theirs])[0]["gt_masks"]
    assert masks.areas.tolist() == [16 * 24, 400, 0]


def test_indices_and_filters(root):
    assert ids(build(root, indices=2)) == ["i0", "i1"]
    assert ids(build(root, filter_cfg=dict(filter_empty_gt=True))) == ["i0", "i9"]
    assert len(build(root, filter_cfg=dict(filter_empty_gt=True), test_mode=True)) == 10


def test_a_validation_part_comes_out_of_the_training_part():
    train, validation, held = (
        split_ids(range(670), part, holdout=30 / 670, validation=40 / 670)
        for part in ("train", "validation", "holdout")
    )
    assert (len(train), len(validation)) == (600, 40)
    assert sorted(train + validation + held) == [*range(670)]
    assert held == split_ids(range(670), "holdout", 30 / 670)
    with pytest.raises(InputError, match="a split needs"):
        split_ids(range(670), "validation", 0.3)


def test_split_is_a_fixed_partition_whatever_the_files_order(root):
    held = ids(build(root, split=dict(part="holdout", holdout=0.3)))
    rest = ids(build(root, split=dict(part="train", holdout=0.3)))
    assert len(held) == 3 and sorted(held + rest) == ids(build(root))
    assert ids(build(root, split=dict(part="holdout", holdout=0.3, seed=1))) != held
    content = json.loads((root / "all.json").read_text())
    (root / "all.json").write_text(json.dumps({**content, "images": content["images"][::-1]}))
    assert ids(build(root, split=dict(part="holdout", holdout=0.3))) == held[::-1]
    with pytest.raises(InputError, match="'val'"):
        build(root, split=dict(part="val", holdout=0.3))


def test_missing_image_stops_the_start_and_wrong_size_is_named(root):
    Image.new("RGB", (30, 20)).save(root / "photos/0.png")
    with pytest.raises(InputError, match="0.png.*30x20.*60x40"):
        build(root, pipeline=LOAD)[0]
    (root / "photos/5.png").unlink()
    with pytest.raises(InputError, match="1 images are missing.*5.png"):
        build(root)


def test_brush_masks_from_cvat_are_objects_once_that_is_said(root):
    content = json.loads((root / "all.json").read_text())
    content["annotations"] = [content["annotations"][1] | {"attributes": {"occluded": False}}]
    (root / "all.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="crowds_as"):
        build(root)
    with pytest.raises(InputError, match="only crowd regions"):
        build(root, crowds_as="crowds")
    item = build(root, crowds_as="objects", pipeline=[*LOAD, PACK])[0]["data_samples"]
    assert item.gt_instances.masks.areas.tolist() == [400]


def test_the_loader_shows_dim_and_transparent_files_as_propose_does(root):
    samples = np.zeros((40, 60, 4), np.uint16)
    samples[:20], samples[:10] = (160, 320, 480, 65535), (4000, 3200, 2400, 65535)
    cv2.imwrite(str(root / "photos/0.png"), samples)
    bgr = build(root, pipeline=LOAD)[0]["img"]
    assert bgr[::15, 0].tolist() == [[250, 200, 150], [10, 20, 30], [128, 128, 128]]
    np.testing.assert_array_equal(TRANSFORMS.build(LOAD[0])(dict(img=samples))["img"], bgr)


def test_loader_is_mmcvs_unless_asked(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / "turned.jpg"
    Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3)).save(path, exif=exif)
    raw = dict(color_type="color_ignore_orientation")
    plain = TRANSFORMS.build(dict(type="LoadImageFromFile", **raw))(dict(img_path=path))
    np.testing.assert_array_equal(plain["img"], MmcvLoader(**raw)(dict(img_path=path))["img"])
    # DetInferencer swaps the type and keeps the arguments.
    for kind in ("LoadImageFromFile", "InferencerLoader"):
        ours = TRANSFORMS.build({**LOAD[0], "type": kind})(dict(img_path=str(path)))
        np.testing.assert_array_equal(ours["img"][..., ::-1], read_image(path))


@pytest.mark.parametrize("name", ["coco", "lvis", "thesis_lvis"])
def test_one_variable_moves_every_data_set(monkeypatch, name):
    monkeypatch.setenv("SAMPFX_COCO_ROOT", "/elsewhere")
    config = Config.fromfile(CONFIGS / f"{name}.py")
    for part in ("train", "val", "test"):
        assert config[f"{part}_dataloader"].dataset.data_root == "/elsewhere"


def test_subset_config_on_real_photographs(monkeypatch, shared_data):
    monkeypatch.setenv("SAMPFX_COCO_ROOT", str(shared_data / "coco"))
    config = Config.fromfile(CONFIGS / "lvis_subset.py")
    train, val, test = (
        DATASETS.build(config[f"{part}_dataloader"].dataset) for part in ("train", "val", "test")
    )
    assert not set(ids(train)) & set(ids(val))
    assert len(test) == 128 and max(test[0]["inputs"].shape) == 1100
    item = train[0]
    assert 1000 <= max(item["inputs"].shape) <= 1069
    objects = item["data_samples"].gt_instances
    np.testing.assert_allclose(objects.masks.compact.boxes, objects.bboxes.numpy(), atol=2)
