"""CompactMasks, and through them every mask kernel, against dense references."""

import pickle
import tracemalloc

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from sampfx.errors import InputError
from sampfx.ops import threads
from sampfx.ops.masks import bitmasks, mask_overlap
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import outline_lengths

# Around the 64-row bands, and as thin as an image gets.
SIZES = [(1, 1), (1, 9), (70, 1), (2, 3), (63, 20), (64, 33), (65, 17), (128, 40), (200, 90)]
sizes = pytest.mark.parametrize("size", SIZES, ids=str)


def random_masks(size, seed=0, count=30):
    """Empty, full, and boxes of noise or blobs that often touch a band's or the image's edge."""
    rng = np.random.default_rng([seed, *size])
    dense = np.zeros((count, *size), bool)
    dense[1] = True
    for mask in dense[2:]:
        rows = np.clip(
            [0, 1, 63, 64, 65, size[0] - 1, size[0], *rng.integers(0, 200, 4)], 0, size[0]
        )
        columns = [0, 1, size[1] - 1, size[1], *rng.integers(0, size[1], 3)]
        (top, bottom), (left, right) = np.sort(rng.choice(rows, 2)), np.sort(rng.choice(columns, 2))
        noise = cv2.blur(rng.normal(size=size), (rng.choice([1, 3, 9]),) * 2)
        mask[top:bottom, left:right] = (noise > rng.choice([-9, -0.2, 0, 0.3]))[
            top:bottom, left:right
        ]
    return dense


def assert_same(masks, dense):
    np.testing.assert_array_equal(masks.to_dense(), dense)
    # These would show a bit that is set below the image, which to_dense might not.
    np.testing.assert_array_equal(masks.areas, dense.sum(axis=(1, 2)))
    assert masks.to_rles() == coco_rles(dense)


def coco_rles(dense):
    rles = coco_mask.encode(np.asfortranarray(dense.transpose(1, 2, 0), np.uint8))
    return [{"size": rle["size"], "counts": rle["counts"].decode()} for rle in rles]


def dense_iou(a, b):
    a, b = a.reshape(len(a), -1).astype(float), b.reshape(len(b), -1).astype(float)
    shared = a @ b.T
    return shared / np.maximum(a.sum(1)[:, None] + b.sum(1) - shared, 1)


def bilinear(positions, length):
    """The matrix that interpolates `length` values at positions, clamped to the ends."""
    return np.maximum(1 - abs(np.clip(positions, 0, length - 1)[:, None] - np.arange(length)), 0)


def random_windows(rng, size, count):
    corners = rng.uniform(-0.4, 0.9, (count, 2)) * size[::-1]
    return np.hstack([corners, corners + rng.uniform(0.05, 1.5, (count, 2)) * size[::-1]])


@sizes
def test_dense_and_rle_round_trips_equal_pycocotools(size):
    dense = random_masks(size)
    masks, rles = CompactMasks.from_dense(dense), coco_rles(dense)
    assert_same(masks, dense)
    assert_same(CompactMasks.from_rles(rles), dense)
    boxes = coco_mask.toBbox(rles)
    boxes[:, 2:] += boxes[:, :2]
    np.testing.assert_array_equal(masks.boxes, boxes)
    assert masks.boxes.dtype == np.float32


@pytest.mark.parametrize(
    "index",
    [3, -1, np.int64(2), slice(4, 9), slice(5, None, 30), slice(None, None, -2), slice(None, 0), []]
    + [[7, 7, 0], np.array([-2, 4]), np.arange(30) % 3 == 0],
    ids=str,
)
def test_selection_follows_numpy(index):
    dense = random_masks((65, 17))
    assert_same(CompactMasks.from_dense(dense)[index], dense[index].reshape(-1, 65, 17))


def test_slices_join_and_pickle_without_the_rest():
    dense = random_masks((200, 90))
    masks = CompactMasks.from_dense(dense)
    assert_same(CompactMasks.cat([masks[20:], masks[:0], masks[:20]]), np.roll(dense, 10, axis=0))
    assert_same(pickle.loads(pickle.dumps(masks[1:2])), dense[1:2])
    assert len(pickle.dumps(masks[1:2])) < len(pickle.dumps(masks)) / 3


@sizes
def test_resize_is_bilinear_and_keeps_ties(size):
    dense = random_masks(size)
    masks = CompactMasks.from_dense(dense)
    for new_size in [*SIZES, (size[0] * 3, size[1] * 2), (-(-size[0] // 2), -(-size[1] // 2))]:
        rows, columns = (
            bilinear((np.arange(new) + 0.5) * old / new - 0.5, old)
            for old, new in zip(size, new_size, strict=True)
        )
        assert_same(masks.resize(*new_size), rows @ dense @ columns.T >= 0.5 - 1e-9)


@sizes
def test_flips_and_crops(size):
    dense = random_masks(size)
    masks = CompactMasks.from_dense(dense)
    for direction, axes in [("horizontal", 2), ("vertical", 1), ("diagonal", (1, 2))]:
        assert_same(masks.flip(direction), np.flip(dense, axes))
    padded, rng = np.pad(dense, [(0, 0), (70, 70), (70, 70)]), np.random.default_rng(0)
    for _ in range(8):
        (top, bottom), (left, right) = (np.sort(rng.choice(n + 140, 2, False)) for n in size)
        box = np.array([left, top, right, bottom]) - 70
        assert_same(masks.crop(box), padded[:, top:bottom, left:right])


@sizes
@pytest.mark.parametrize("shape", ["cross", "square"])
def test_morphology_equals_opencv(size, shape):
    dense = random_masks(size, count=70)
    element = cv2.getStructuringElement(
        cv2.MORPH_CROSS if shape == "cross" else cv2.MORPH_RECT, (3, 3)
    )

    def apply(masks, operation):
        return (
            np.stack([cv2.morphologyEx(m.astype(np.uint8), operation, element) for m in masks]) > 0
        )

    masks, opened = CompactMasks.from_dense(dense), apply(dense, cv2.MORPH_OPEN)
    assert_same(masks.opened(shape), opened)
    assert_same(masks.closed(shape), apply(dense, cv2.MORPH_CLOSE))
    assert_same(masks.opened(shape).closed(shape), apply(opened, cv2.MORPH_CLOSE))


@sizes
@pytest.mark.parametrize("cells", [1, 2, 7, 40])
def test_paste_interpolates_inside_the_window(size, cells):
    rng = np.random.default_rng(cells)
    logits = (rng.normal(size=(20, cells, cells)) + rng.normal(size=(20, 1, 1)) * 2).astype("f4")
    windows = random_windows(rng, size, 20)
    expected = []
    for grid, (x0, y0, x1, y1) in zip(logits, windows, strict=True):
        v, u = (
            (np.arange(size[0]) + 0.5 - y0) / (y1 - y0),
            (np.arange(size[1]) + 0.5 - x0) / (x1 - x0),
        )
        values = bilinear(v * cells - 0.5, cells) @ grid @ bilinear(u * cells - 0.5, cells).T
        expected.append((values > 0.25) & ((v >= 0) & (v < 1))[:, None] & (u >= 0) & (u < 1))
    assert_same(CompactMasks.paste(logits, windows, *size, threshold=0.25), np.stack(expected))


def test_paste_leaves_out_a_logit_on_the_threshold():
    logits = np.random.default_rng(0).integers(-1, 2, (5, 16, 16))
    assert_same(CompactMasks.paste(logits, [[0, 0, 16, 16]] * 5, 16, 16), logits > 0)


def test_windows_without_area_or_far_away_hold_nothing():
    windows = [[3, 3, 3, 8], [8, 8, 2, 2], [1e30, 0, 2e30, 9], [0, -2e30, 9, -1e30]]
    assert not CompactMasks.paste(np.ones((4, 3, 3)), windows, 10, 10).areas.any()
    assert not CompactMasks.from_dense(np.ones((1, 10, 10))).sample([0] * 4, windows, 3).any()


@sizes
@pytest.mark.parametrize("cells", [1, 5, 40])
def test_sample_gives_the_exact_share(size, cells):
    rng, dense = np.random.default_rng(cells), random_masks(size)
    index, windows = rng.integers(0, len(dense), 40), random_windows(rng, size, 40)

    def overlap(low, high, length):
        edges, pixels = np.linspace(low, high, cells + 1)[:, None], np.arange(length)
        shared = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
        return shared.clip(0) * cells / (high - low)

    expected = np.stack(
        [
            overlap(y0, y1, size[0]) @ dense[n] @ overlap(x0, x1, size[1]).T
            for n, (x0, y0, x1, y1) in zip(index, windows, strict=True)
        ]
    )
    shares = CompactMasks.from_dense(dense).sample(index, windows, cells)
    np.testing.assert_allclose(shares, expected, atol=1e-6)
    assert shares.dtype == np.float32
    assert not shares[expected == 0].any()


@sizes
def test_unions_of_segments(size):
    rng = np.random.default_rng(0)
    y, x = np.indices(size)
    maps = [rng.integers(0, 6, size), y // 30 * 99 + (x + y) // 11, np.zeros(size, int)]
    labels = np.unique(np.stack(maps) + [[[0]], [[10]], [[9999]]], return_inverse=True)[1]
    labels = labels.reshape(3, *size)
    boxes = CompactMasks.from_dense([(labels == s).any(0) for s in range(labels.max() + 1)]).boxes
    levels = rng.integers(0, 3, 20)
    sets = [[s for s in np.unique(labels[level]) if rng.random() < 0.3] for level in levels]
    offsets = np.cumsum([0, *map(len, sets)])
    masks = CompactMasks.from_segments(labels, boxes, levels, offsets, sum(sets, []))
    assert_same(masks, np.stack([np.isin(labels[n], s) for n, s in zip(levels, sets, strict=True)]))


@sizes
def test_overlaps(size):
    a, b = random_masks(size), random_masks(size, seed=1, count=12)
    masks, others = CompactMasks.from_dense(a), CompactMasks.from_dense(b)
    np.testing.assert_array_equal(masks.intersections(others), (a[:, None] & b).sum(axis=(2, 3)))
    np.testing.assert_array_equal(masks.iou(others), dense_iou(a, b))
    i, j = np.indices((30, 12)).reshape(2, -1)
    np.testing.assert_array_equal(masks.paired_iou(others, i, j), dense_iou(a, b)[i, j])


@pytest.fixture(params=[64, 1], ids=["few cells", "many cells"])
def cells(request, monkeypatch):
    monkeypatch.setattr(mask_overlap, "MASKS_PER_CELL", request.param)


def test_overlapping_boxes_are_those_of_the_whole_table(monkeypatch):
    monkeypatch.setattr(mask_overlap, "PAIRS_AT_ONCE", 50)
    rng = np.random.default_rng(0)
    starts = rng.integers(0, 200, (500, 2))
    a, b = np.split(np.hstack([starts, starts + rng.geometric(0.05, (500, 2))]), [200])
    table = ((a[:, None, :2] < b[:, 2:]) & (b[:, :2] < a[:, None, 2:])).all(2)
    np.testing.assert_array_equal(mask_overlap.overlapping_boxes(a, b), np.nonzero(table))


@sizes
@pytest.mark.parametrize("threshold", [0, 0.5, 0.95, 1])
def test_nms_is_greedy_and_stable(size, threshold, cells):
    dense, scores = random_masks(size, count=70), np.random.default_rng(0).integers(-5, 9, 70)
    iou, kept = dense_iou(dense, dense), []
    for n in sorted(range(70), key=lambda n: -scores[n]):
        if not (iou[n, kept] > threshold).any():
            kept.append(n)
    masks = CompactMasks.from_dense(dense)
    assert masks.nms(scores, threshold).tolist() == kept
    assert masks.nms(scores, threshold, limit=3).tolist() == kept[:3]


@sizes
@pytest.mark.parametrize(("sigma", "above"), [(0.5, 1.0), (None, 0.31), (0.5, 0.31)])
def test_soft_nms_equals_rescoring_everything_at_each_step(size, sigma, above, cells):
    dense, scores = random_masks(size, count=70), np.random.default_rng(0).random(70)
    scores[5:9] = 0
    iou, left, taken = dense_iou(dense, dense), dict(enumerate(scores)), {}
    factors = (np.exp(-(iou**2) / sigma) if sigma else 1) * np.where(iou > above, 1 - iou, 1)
    while left:
        best = max(left, key=left.get)
        taken[best] = left.pop(best)
        left = {n: score * factors[n, best] for n, score in left.items()}
    for limit in (None, 10, 0):
        kept, new_scores = CompactMasks.from_dense(dense).soft_nms(scores, sigma, limit, above)
        assert kept.tolist() == list(taken)[:limit]
        np.testing.assert_allclose(new_scores, list(taken.values())[:limit], 1e-6, 1e-30)


@sizes
def test_an_outline_is_as_long_as_the_pixel_sides_around_a_mask(size):
    dense = random_masks(size)
    padded = np.pad(dense, ((0, 0), (1, 1), (1, 1)))
    expected = sum(np.diff(padded, axis=axis).sum((1, 2)) for axis in (1, 2))
    assert np.array_equal(outline_lengths(CompactMasks.from_dense(dense)), expected)


@pytest.mark.parametrize("worth_threads_from", [-1, np.inf])
def test_threads_change_nothing(monkeypatch, worth_threads_from):
    rng = np.random.default_rng(0)
    logits, windows = rng.normal(size=(50, 9, 9)), random_windows(rng, (200, 90), 50)

    def run():
        masks = CompactMasks.paste(logits, windows, 200, 90).opened().closed().flip().resize(70, 99)
        masks = CompactMasks.from_dense(CompactMasks.from_rles(masks.to_rles()).to_dense())
        return masks.to_rles(), masks.iou(masks), masks.sample(range(50), windows, 5)

    monkeypatch.setattr(bitmasks, "thread_count", lambda: 1)
    serial = run()
    for module in (bitmasks, threads):
        monkeypatch.setattr(module, "thread_count", lambda: 3)
    monkeypatch.setattr(bitmasks, "MIN_THREADED_SECONDS", worth_threads_from)
    np.testing.assert_equal(run(), serial)


def test_a_thousand_masks_of_24_megapixels_need_little_memory():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 300, (1000, 2))
    windows = np.hstack([corners, corners + rng.uniform(10, 180, (1000, 2))])
    masks = CompactMasks.paste(np.ones((1000, 1, 1)), windows, 500, 750)
    tracemalloc.start()
    large = masks.resize(4000, 6000)
    rles, peak = large.to_rles(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 2**20  # dense, they would take 24 GB
    np.testing.assert_array_equal(large.boxes, masks.boxes * 8)
    np.testing.assert_array_equal(coco_mask.area(rles[:99]), large.areas[:99])


def test_no_masks_pass_through_everything():
    none = CompactMasks.paste(np.zeros((0, 4, 4)), np.zeros((0, 4)), 5, 7)
    result = none.opened().closed().flip().crop([0, 0, 4, 4]).resize(9, 8)
    assert result.to_dense().shape == (0, 9, 8)
    assert result.to_rles() == []
    assert none.boxes.shape == (0, 4)
    assert none.iou(CompactMasks.from_dense(np.ones((2, 5, 7)))).shape == (0, 2)
    assert none.sample([], [], 3).shape == (0, 3, 3)
    assert len(none.nms([], 0.5)) == len(none.soft_nms([], 0.5)[0]) == 0
    assert len(CompactMasks.from_rles([], 5, 7)) == len(CompactMasks.empty(5, 7)) == 0
    assert len(CompactMasks.from_dense(np.zeros((0, 5, 7)))) == 0
    assert len(CompactMasks.from_segments(np.zeros((1, 5, 7)), [[0, 0, 7, 5]], [], [0], [])) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: CompactMasks.from_dense(np.ones((4, 4))), r"\(4, 4\)"),
        (lambda m: CompactMasks.paste([[[np.nan]]], [[0, 0, 1, 1]], 4, 4), "finite"),
        (lambda m: CompactMasks.cat([m, m.resize(5, 5)]), "different sizes"),
        (lambda m: CompactMasks.from_segments([[[1]]], [[0, 0, 1, 1]], [0], [0, 1], [0]), "labels"),
        (lambda m: m.iou(m.resize(5, 5)), "different sizes"),
        (lambda m: m.sample([2], [[0, 0, 1, 1]], 3), "positions"),
        (lambda m: m.sample([0], [[0, 0, np.inf, 1]], 3), "finite"),
        (lambda m: m.paired_iou(m, [0], [0, 1]), "pair"),
        (lambda m: m.nms([1, np.nan], 0.5), "finite"),
        (lambda m: m.soft_nms([1, -1], 0.5), "negative"),
        (lambda m: m.resize(0, 3), "3x0"),
        (lambda m: m.flip("up"), "'up'"),
        (lambda m: m.opened("disc"), "'disc'"),
    ],
)
def test_bad_arguments_never_reach_a_kernel(call, message):
    with pytest.raises(InputError, match=message):
        call(CompactMasks.from_dense(np.ones((2, 4, 4))))
