import numpy as np
import pytest

from sampfx.datasets import CollageDataset, LoadObjects
from sampfx.datasets.collages import cut_cells
from sampfx.structures.masks import CompactMasks


class Squares:
    """Photograph n is black with a square of the grey 50 + 20 n, which also is its label."""

    metainfo = {"classes": ("object",)}

    def __init__(self, *sizes):
        self.sizes = sizes

    def __len__(self):
        return len(self.sizes)

    def __getitem__(self, n):
        inside, grey = np.zeros(self.sizes[n], bool), 50 + 20 * n
        inside[10:-10, 12:-12] = True
        item = {"mask": CompactMasks.from_dense(inside[None]).to_rles()[0], "bbox_label": grey}
        item |= {"ignore_flag": n == 1, "grade": (True, 0, grey / 255, 0)}
        image = np.dstack([inside * np.uint8(grey)] * 3)
        return LoadObjects()({"img": image, "ori_shape": inside.shape, "instances": [item]})


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_the_cells_tile_the_canvas(count):
    np.random.seed(count)
    covered = np.zeros((48, 64), int)
    for left, top, right, bottom in (cells := cut_cells(64, 48, count)):
        covered[top:bottom, left:right] += 1

    assert len(cells) == count and (covered == 1).all()


@pytest.mark.parametrize("seed", range(8))
def test_every_object_stays_on_its_pixels_with_its_label_and_grade(seed):
    np.random.seed(seed)
    collage = CollageDataset(Squares((60, 80), (90, 50), (70, 70)), (192, 128), [], [1, 2, 4])[0]

    masks, greys = collage["gt_masks"], collage["gt_bboxes_labels"]
    painted = (masks.numpy() * greys[:, None, None]).sum(0)
    assert len(masks) and (np.abs(painted - collage["img"][..., 0]) <= 0.6 * greys.max()).all()
    assert np.allclose(masks.grades["weight"], greys / 255)
    assert collage["gt_ignore_flags"].tolist() == (greys == 70).tolist()
    assert np.array_equal(collage["gt_bboxes"].numpy(), masks.compact.boxes)


def test_the_canvas_is_upright_if_its_first_photograph_is():
    collages = CollageDataset(Squares((60, 80), (90, 50)), (96, 64), [])

    assert [collages[n]["img"].shape for n in (0, 1)] == [(64, 96, 3), (96, 64, 3)]


def test_tiny_objects_are_left_out():
    collage = CollageDataset(Squares((24, 28)), (28, 24), [], [1], max_zoom=1, min_area=17)[0]

    assert len(collage["gt_masks"]) == len(collage["gt_bboxes"]) == 0
