import math

import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.evaluation.superpixels import GroundTruth, average, measure
from sampfx.structures.masks import CompactMasks


def columns(*widths, height=4):
    return np.tile(np.repeat(np.arange(len(widths)), widths), (height, 1))


def blocks(rng, count, cell, shape):
    coarse = rng.integers(0, count, (shape[0] // cell + 1, shape[1] // cell + 1))
    return coarse.repeat(cell, 0).repeat(cell, 1)[: shape[0], : shape[1]]


def slow_boundary(labels):
    height, width = labels.shape
    return {
        (y, x)
        for y, x in np.ndindex(height, width)
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1))
        if 0 <= v < height and 0 <= u < width and labels[v, u] != labels[y, x]
    }


def slow_measures(labels, truth):
    radius = round(0.0025 * math.hypot(*labels.shape))
    steps = range(-radius, radius + 1)
    found = slow_boundary(labels)
    hits = [
        any((y + v, x + u) in found for v in steps for u in steps) for y, x in slow_boundary(truth)
    ]
    superpixels = [labels == value for value in np.unique(labels)]
    under, over, ious = 0, 0, []
    for region in (truth == value for value in np.unique(truth)):
        under += sum(min((s & region).sum(), (s & ~region).sum()) for s in superpixels)
        over += min((region & ~s).sum() for s in superpixels)
        ranked = sorted(superpixels, key=lambda s: -region[s].mean())
        unions = np.logical_or.accumulate(ranked)
        ious.append(max((union & region).sum() / (union | region).sum() for union in unions))
    return np.mean(hits), under / labels.size, over / labels.size, np.mean(ious)


@pytest.mark.parametrize("shape", [(20, 30), (12, 250), (8, 620)])
def test_equals_the_definitions(shape):
    rng = np.random.default_rng(shape[1])
    labels, truth = blocks(rng, 25, 7, shape), blocks(rng, 4, 9, shape)
    quality = measure(labels, truth)
    found = quality.br, quality.ue, quality.oe, quality.aiou
    assert found == pytest.approx(slow_measures(labels, truth))


def test_case_worked_by_hand():
    quality = measure(columns(2, 2, 6), columns(5, 5))
    assert (quality.br, quality.ue, quality.oe) == pytest.approx((0.5, 0.2, 0.3))
    assert (quality.osq, quality.aiou) == pytest.approx((0.65, (4 / 5 + 5 / 6) / 2))


def test_each_measure_takes_its_own_worst_annotator():
    quality = measure(columns(2, 2, 6), np.stack([columns(5, 5), columns(10), columns(2, 2, 6)]))
    assert (quality.br, quality.ue, quality.oe) == pytest.approx((0.5, 0.2, 0.4))


def test_unknown_pixels_count_nowhere():
    truth = columns(4, 2, 4)
    truth[truth == 1] = -1
    quality = measure(columns(5, 5), truth)
    assert (quality.ue, quality.oe, quality.aiou) == (0, 0, 1)
    assert math.isnan(quality.br)


def test_labels_may_be_any_integers():
    labels, truth = columns(2, 2, 6), columns(5, 5)
    assert measure(labels * 10**10 - 7, truth * 1000) == measure(labels, truth)


def test_aiou_of_overlapping_objects_is_averaged_over_objects():
    labels = columns(2, 2, 6)
    two = measure(labels, GroundTruth(columns(5, 5), [labels < 2, labels == 0, labels > 9]))
    one = measure(labels, GroundTruth(columns(5, 5), [columns(1, 9) == 0]))
    none = measure(labels, GroundTruth(columns(10), []))
    assert (two.aiou, two.objects, one.aiou, none.objects) == (1, 2, 0.5, 0)
    mean = average([two, one, none])
    assert (mean.aiou, mean.br) == pytest.approx((2.5 / 3, 0.5))


@pytest.mark.parametrize("seed", range(5))
def test_compact_objects_measure_as_dense_ones(seed):
    rng, shape = np.random.default_rng(seed), (70, 45)
    labels, truth = blocks(rng, 30, 6, shape), blocks(rng, 40, 9, shape)
    masks = truth == np.arange(-1, 40)[:, None, None]  # some are empty
    compact = GroundTruth(truth, CompactMasks.from_dense(masks))
    assert measure(labels, compact) == measure(labels, GroundTruth(truth, masks))
    assert measure(labels, compact) == measure(labels, truth)
    with pytest.raises(InputError, match="two sizes"):
        GroundTruth(truth[1:], CompactMasks.from_dense(masks))


@pytest.mark.parametrize("truth", [columns(5, 4), columns(5, 5) / 2, [], np.zeros(3, int)])
def test_unfit_truth_is_refused(truth):
    with pytest.raises(InputError):
        measure(columns(2, 2, 6), truth)
