import numpy as np
import pytest
from mmengine import DefaultScope
from mmengine.dataset import Compose

from sampfx.datasets.label_sources import add_model_labels, fit_to_box, redraw_outlines
from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.results.writing import to_records, write_results
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import GRADE


def test_all_parts_are_stretched_together():
    parts = [[1, 1, 2, 1, 2, 2], [4, 2, 5, 2, 5, 3]]
    assert fit_to_box(parts, [2, 2, 10, 4]) == [[2, 2, 4, 2, 4, 3], [8, 3, 10, 3, 10, 4]]
    assert fit_to_box(parts, [1, 1, 5, 3]) == parts


def test_model_labels_join_their_image_with_their_grades(tmp_path):
    dense = np.zeros((4, 6, 8), bool)
    dense[:, 1:3, 2:7] = True
    masks, kinds = CompactMasks.from_dense(dense), ["named object", None, "part", "background"]
    records = [
        [r | {"category_name": k} for r, k in zip(own, kinds, strict=True)]
        for own in (to_records(key, "", [0.8] * 4, masks) for key in ("4", 5))
    ]
    write_results(tmp_path / "labels.json", records)
    infos = [{"img_id": key, "height": 6, "width": 8, "instances": []} for key in (3, 4)]
    listed = Annotations(tmp_path, [AnnotatedImage(key, "", 6, 8) for key in (3, 4)], {})

    add_model_labels(infos, listed, tmp_path / "labels.json", weight=0.5)

    assert not infos[0]["instances"]
    assert [(i["bbox"], i["bbox_label"]) for i in infos[1]["instances"]] == [([2, 1, 7, 3], 0)] * 4
    grades = np.array([item["grade"] for item in infos[1]["instances"]], GRADE)
    assert grades["model_labelled"].all()
    assert grades["named"] == pytest.approx([0.8, 0, 0, 0])
    assert grades["whole"] == pytest.approx([0.8, 0.8, 0, 0])
    named, other, part, background = grades["weight"]
    assert named == other == pytest.approx(0.4) and other > part > background > 0
    with pytest.raises(InputError, match="labels.json: none of its image ids"):
        add_model_labels(infos[:1], listed, tmp_path / "labels.json", weight=1)


def test_a_redrawn_outline_replaces_the_one_object_that_it_fits(tmp_path):
    dense = np.zeros((2, 10, 12), bool)
    dense[0, 1:5, 1:6] = dense[1, 7:, 9:] = True
    write_results(
        tmp_path / "new.json", [to_records(1, "", [1, 1], CompactMasks.from_dense(dense))]
    )
    near, nearer = [[1, 1, 7, 1, 7, 6, 1, 6]], [[1, 1, 6, 1, 6, 6, 1, 6]]
    crowd, apart = [[1, 1, 6, 1, 6, 5, 1, 5]], [[7, 7, 10, 7, 10, 10, 7, 10]]
    objects = [
        {"mask": mask, "ignore_flag": mask is crowd} for mask in (near, nearer, crowd, apart)
    ]
    infos = [{"img_id": 1, "height": 10, "width": 12, "instances": objects}]
    listed = Annotations(tmp_path, [AnnotatedImage(1, "", 10, 12)], {})

    redraw_outlines(infos, listed, tmp_path / "new.json")

    assert [objects[n]["mask"] for n in (0, 2, 3)] == [near, crowd, apart]
    assert (objects[1]["bbox"], objects[1]["area"]) == ([1, 1, 6, 5], 20)


def test_an_outline_that_is_called_a_part_keeps_its_rank_and_is_no_whole_object(tmp_path):
    masks = CompactMasks.from_dense(np.ones((1, 10, 12), bool))
    (record,) = to_records(1, "", [1], masks)
    write_results(tmp_path / "new.json", [[record | {"category_name": "part"}]])
    table = {"mask": masks.to_rles()[0], "ignore_flag": 0}
    infos = [{"img_id": 1, "height": 10, "width": 12, "instances": [table]}]
    listed = Annotations(tmp_path, [AnnotatedImage(1, "", 10, 12)], {})

    redraw_outlines(infos, listed, tmp_path / "new.json")

    grade = np.array(table["grade"], GRADE)
    assert (grade["model_labelled"], grade["weight"], grade["whole"]) == (False, 1, 0)


@pytest.mark.parametrize(
    "step",
    [
        {"type": "Resize", "scale": (50, 50)},
        {"type": "RandomFlip", "prob": 1.0},
        {"type": "RandomCrop", "crop_size": (50, 20), "allow_negative_crop": True},
        {"type": "FilterAnnotations", "min_gt_bbox_wh": (5, 5)},
        {"type": "Pad", "size": (128, 128)},
        {"type": "Rotate", "level": 1},
        {"type": "TranslateX", "level": 1},
    ],
    ids=lambda step: step["type"],
)
def test_a_model_label_stays_marked_through_mmdets_transforms(step):
    sides = 4, 8, 12, 16
    instances = [
        {"mask": [[x, 2, x + side, 2, x + side, 18, x, 18]], "bbox_label": n, "ignore_flag": n == 2}
        | ({"grade": (True, 0, n / 10, 0)} if n else {})
        for n, (x, side) in enumerate(zip((10, 25, 45, 70), sides, strict=True))
    ]
    loaded = {"img": np.zeros((20, 100, 3), np.uint8), "instances": instances}
    loaded["img_shape"] = loaded["ori_shape"] = 20, 100
    np.random.seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        pipeline = Compose([{"type": "LoadObjects"}, step, {"type": "PackDetInputs"}])

    found = pipeline(loaded)["data_samples"].gt_instances

    labels, grades = found.labels.numpy(), found.masks.grades
    assert labels.any() and grades["model_labelled"].tolist() == (labels > 0).tolist()
    assert grades["weight"] == pytest.approx(np.where(labels, labels / 10, 1))
