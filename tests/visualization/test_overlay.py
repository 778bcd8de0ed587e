import numpy as np

from sampfx.structures.masks import CompactMasks
from sampfx.visualization.overlay import draw_masks


def rectangles(boxes, size=(100, 100)):
    dense = np.zeros((len(boxes), *size), bool)
    for mask, (left, top, right, bottom) in zip(dense, boxes, strict=True):
        mask[top:bottom, left:right] = True
    return CompactMasks.from_dense(dense)


def test_masks_are_tinted_and_outlined_and_the_rest_is_untouched():
    image = np.full((100, 100, 3), 100, np.uint8)
    picture = draw_masks(image, rectangles([[20, 20, 30, 30], [10, 10, 50, 50], [0, 0, 0, 0]]))
    assert (image == 100).all() and (picture[52:] == 100).all()
    outline, fill, small_outline = picture[10, 40], picture[40, 40], picture[20, 25]
    assert 0 < np.ptp(fill) < np.ptp(outline)
    assert small_outline.max() == outline.max() == 255 and (small_outline != outline).any()


def test_large_photograph_is_reduced_with_its_masks():
    masks = rectangles([[1600, 0, 3200, 100]], size=(100, 3200))
    picture = draw_masks(np.zeros((100, 3200, 3), np.uint8), masks)
    assert picture.shape == (50, 1600, 3)
    assert picture[:, 800:].any(axis=2).all() and not picture[:, :800].any()
