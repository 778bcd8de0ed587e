import numpy as np
import pytest

from sampfx.inference.refining import Guards, refine_masks
from sampfx.structures.masks import CompactMasks


def test_small_masks_of_a_large_image_share_passes_and_return_to_their_places():
    corners = np.stack(np.meshgrid(np.arange(10) * 330, np.arange(7) * 295), -1).reshape(-1, 2)
    boxes = np.vstack([np.hstack([corners, corners + 30]), [[40, 40, 320, 280]]])
    truth = CompactMasks.paste(np.ones((71, 1, 1)), boxes, 1800, 3000)
    given = CompactMasks.paste(np.ones((71, 1, 1)), boxes - (0, 0, 4, 0), 1800, 3000)
    image, counts = np.zeros((1800, 3000, 3), np.uint8), []
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 255

    def redraw(view, masks):
        """The bright pixels in and just right of each mask's box."""
        counts.append(len(masks))
        near = masks.boxes + np.array([0, 0, 8, 0])
        near = CompactMasks.paste(np.ones((len(masks), 1, 1)), near, *view.shape[:2]).to_dense()
        return CompactMasks.from_dense(near & (view[..., 0] > 127)), np.ones(len(masks))

    refined, index = refine_masks(image, given, redraw, 640, Guards()), np.arange(71)

    assert counts == [1, 64, 6]
    assert refined.paired_iou(truth, index, index).min() > 0.96


@pytest.mark.parametrize("box", [(0, 0, 20, 40), (0, 0, 80, 50), (15, 5, 55, 45)])
def test_no_promise_moves_a_mask_further_than_the_bound(box):
    given, new = (
        CompactMasks.paste(np.ones((1, 1, 1)), [b], 50, 80) for b in ((0, 0, 40, 40), box)
    )

    def refined(**guards):
        image, redraw = np.zeros((50, 80, 3), np.uint8), lambda *_: (new, np.array([1.0]))
        return refine_masks(image, given, redraw, 80, Guards(**guards))

    assert 0.8 <= refined().iou(given)[0, 0] < 0.81
    before, after, goal = (masks.to_dense() for masks in (given, refined(), new))
    assert (after == before)[before == goal].all()
    assert refined(max_change=1).to_rles() == new.to_rles()
