import numpy as np
import pytest
from scipy.ndimage import binary_dilation, binary_erosion

from sampfx.datasets import LoadObjects, PasteNeighbours
from sampfx.structures.masks import CompactMasks

BODY, PART = 200, 100


def scene(named=1, is_crowd=False):
    """On black, a body with a part in it. The grey of each is its label."""
    dense = np.zeros((2, 240, 320), bool)
    dense[0, 70:170, 110:210], dense[1, 100:140, 140:180] = True, True
    image = np.dstack([np.where(dense[1], PART, BODY * dense[0]).astype(np.uint8)] * 3)
    body, part = CompactMasks.from_dense(dense).to_rles()
    instances = [
        {"mask": body, "bbox_label": BODY, "ignore_flag": is_crowd, "grade": (False, named, 1, 1)},
        {"mask": part, "bbox_label": PART, "ignore_flag": False, "grade": (True, 0, 0.5, 0)},
    ]
    return LoadObjects()({"img": image, "ori_shape": (240, 320), "instances": instances})


@pytest.mark.parametrize("seed", range(8))
def test_a_copy_touches_its_host_and_shares_no_pixel_with_it(seed):
    np.random.seed(seed)
    pasted = PasteNeighbours(counts=(1,))(scene())

    first, second = pasted["gt_masks"].numpy()[pasted["gt_bboxes_labels"] == BODY] > 0

    assert not (first & second).any() and (binary_dilation(first) & second).any()


@pytest.mark.parametrize("seed", range(8))
def test_every_mask_stays_on_its_pixels_with_its_label_and_grade(seed):
    np.random.seed(seed)
    pasted = PasteNeighbours(counts=(2,))(scene())
    masks, labels, grey = pasted["gt_masks"], pasted["gt_bboxes_labels"], pasted["img"][..., 0]

    bodies, parts = (masks.numpy()[labels == label].any(0) for label in (BODY, PART))

    for region, label in ((~bodies, 0), (bodies & ~parts, BODY), (parts, PART)):
        assert np.median(grey[binary_erosion(region, iterations=2)]) == pytest.approx(label, 0.16)
    assert np.mean(bodies != (grey > PART / 2)) < 0.01
    assert masks.grades["whole"].tolist() == (labels == BODY).tolist()
    assert np.array_equal(pasted["gt_bboxes"].numpy(), masks.compact.boxes)


@pytest.mark.parametrize(
    ("fields", "settings"),
    [
        ({"named": 0}, {}),
        ({"is_crowd": True}, {}),
        ({}, {"min_side": 101}),
        ({}, {"max_share": 0.1}),
    ],
)
def test_an_image_without_a_fitting_object_stays_as_it_is(fields, settings):
    pasted = PasteNeighbours(counts=(3,), **settings)(scene(**fields))

    assert len(pasted["gt_masks"]) == 2 and np.array_equal(pasted["img"], scene()["img"])
