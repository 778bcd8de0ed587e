import numpy as np
from scipy.spatial.distance import pdist

from sampfx.structures.masks import CompactMasks
from sampfx.visualization.numbers import SMALLEST_FONT, draw_numbered, place_numbers


def squares(corners, side, size):
    boxes = np.hstack([corners, np.add(corners, side)])
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, *size)


def test_a_number_stands_on_its_object_even_if_that_is_a_ring():
    dense = np.zeros((3, 200, 200), bool)
    dense[0, 10:190, 10:190] = True
    dense[0, 50:150, 50:150] = False
    dense[2, 70:130, 70:130] = True
    masks = CompactMasks.from_dense(dense)

    placed = place_numbers(masks, (200, 200))
    picture = draw_numbered(np.zeros((200, 200, 3), np.uint8), masks)

    assert sorted(number for number, _, _ in placed) == [1, 3] and picture.shape == (200, 200, 3)
    for number, (x, y), _ in placed:
        assert dense[number - 1, y, x] and picture[y - 4 : y + 4, x - 4 : x + 4].min(2).max() > 200


def test_a_crowd_is_enlarged_until_each_number_has_room_on_its_own_object():
    corners = np.mgrid[0:120:10, 0:100:10].reshape(2, -1).T
    masks = squares(corners, 10, (100, 120))

    size = draw_numbered(np.zeros((100, 120, 3), np.uint8), masks).shape[:2]
    numbers, centres, fonts = zip(*sorted(place_numbers(masks, size)), strict=True)

    assert numbers == tuple(range(1, 121)) and min(fonts) >= SMALLEST_FONT
    assert (np.array(centres) * 100 / size[0] // 10 * 10 == corners).all()
    assert pdist(centres).min() > 0.6 * 3 * max(fonts)


def test_a_speck_is_not_hidden_by_its_number_which_stays_in_the_picture():
    corners = np.array([[50, 50], [0, 0], [197, 97]])
    for number, centre, _ in place_numbers(squares(corners, 3, (100, 200)), (100, 200)):
        assert 6 < abs(centre - (corners[number - 1] + 1.5)).max() < 14
        assert 5 <= centre[0] <= 195 and 5 <= centre[1] <= 95


def test_a_large_photograph_is_reduced_only_as_far_as_its_objects_allow():
    image = np.zeros((100, 3200, 3), np.uint8)
    widths = [
        draw_numbered(image, squares([[5, 5]], side, (100, 3200))).shape[1] for side in (80, 14)
    ]
    assert widths[0] == 1600 and 3000 < widths[1] <= 3200
    assert not draw_numbered(image, CompactMasks.empty(100, 3200)).any()
