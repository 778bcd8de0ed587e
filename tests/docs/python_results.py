"""What a reader expects of each Python program of the manual, on the coins.

A check gets the page's names, and the values of the program's bare expressions in their order.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sampfx.structures.masks import CompactMasks

from .coins import (
    assert_covered,
    assert_one_each,
    assert_shows_a_refined_coin,
    assert_superpixels_fit,
    coins,
)

# By a piece of its program's text.
CHECKS = {}


def after(text):
    return lambda check: CHECKS.setdefault(text, check)


def coins_at(*points):
    labels = coins().labels
    return CompactMasks.from_dense([labels == labels[y, x] for x, y in points])


@after("sampfx.Proposer()(data.coins())")
def _(names, values):
    (boxes, scores), (masks, label_map) = values
    assert 100 < len(boxes) == len(scores) <= 1000 and (np.diff(scores) <= 0).all()
    assert_one_each(coins().masks, CompactMasks.from_dense(masks))
    np.testing.assert_array_equal(label_map == np.arange(1, 25)[:, None, None], masks)


@after("objects(min_area=100)")
def _(names, values):
    assert_one_each(coins().masks, names["objects"].compact)
    assert values[0][0] == 24 and np.ptp(Image.open("objects.jpg"), axis=2).max() > 50


@after("objects.measure(photo")
def _(names, values):
    table, labels = names["table"], names["labels"]
    assert (np.bincount(labels.ravel())[table["object"]] == 4 * table["area"]).all()
    assert values[0] == pytest.approx(coins().masks.areas.mean() / 4, 0.05)
    assert names["picture"].shape == (*labels.shape, 3)


@after("points=[[45, 54], [100, 56]])  # x, y")
def _(names, values):
    for found in values:
        assert coins_at((45, 54), (100, 56)).iou(found.compact).diagonal().min() > 0.85


@after("without_hair = ")
def _(names, values):
    (person,), (rest,), (in_box,) = (names[n].masks for n in ("person", "without_hair", "in_box"))
    hair, sleeve, background = np.s_[35:60, 200:250], np.s_[300:400, 50:100], np.s_[:200, 360:]
    assert person[hair].mean() > 0.9 and rest[hair].mean() < 0.1 and not in_box[50, 225]
    for mask in (person, rest, in_box):
        assert mask[sleeve].mean() > 0.9 and not mask[background].any()


@after("multimask=True")
def _(names, values):
    choices = names["choices"]
    assert len(choices) == 3 and choices.masks[:, 120, 225].all()
    assert choices.compact.areas.max() > 3 * choices.compact.areas.min()


@after("like=[[20, 32")
def _(names, values):
    (alike,) = values
    assert_one_each(coins().masks, alike.compact)
    assert alike.scores[:2].tolist() == [1, 1]


@after('sampfx.Proposer("model.onnx")')
def _(names, values):
    assert coins_at((45, 54)).iou(names["coin"].compact).item() > 0.85


@after("proposer.map([photo")
def _(names, values):
    assert names["counts"] == [24, 24]
    assert_covered(coins_at((334, 44)), names["boxed"].compact)
    assert_covered(coins_at((45, 54), (100, 56)), names["clicked"].compact)


@after("large = proposals[")
def _(names, values):
    large = names["large"].compact
    assert len(large) == 5 and large.areas.min() > 1000
    assert np.triu(large.iou(large), 1).max() <= 0.3
    assert_one_each(coins().masks, names["objects"].compact)
    assert names["picture"].shape == (303, 384, 3)


@after("sampfx.refine(photo, masks)")
def _(names, values):
    refined = names["sampfx"].refine(names["photo"], names["masks"])
    assert_covered(coins_at((334, 44)), CompactMasks.from_dense(refined))


@after("window_figures(proposer")
def _(names, values):
    assert_shows_a_refined_coin("third.png")
    assert 0.5 < values[-1] < 1


@after("analyze(results")
def _(names, values):
    assert values == [[]] and "refined" in Path("comparison/report.html").read_text()


@after("deepfh_affinities(image)")
def _(names, values):
    shipped, own, affinities, edges = values
    for labels in (shipped, own):
        assert_superpixels_fit(labels, 1000)
    outline = np.diff(coins().labels, axis=1, append=0) != 0
    assert affinities.shape == (4, *edges.shape) and edges[outline].mean() > 2 * edges.mean()


@after("onnxruntime.InferenceSession")
def _(names, values):
    mask = CompactMasks.from_dense(names["mask"][None]).resize(*coins().labels.shape)
    assert_covered(mask, coins().masks)


@after("train_voc.json")
def _(names, values):
    kept = json.loads(Path("train_voc.json").read_text())["annotations"]
    assert [item["id"] for item in kept] == [1]


@after("refined.minus(")
def _(names, values):
    (recall, _), (gain, interval) = values
    assert recall == 1 and 0.1 < gain < 0.3 and interval == pytest.approx((gain, gain))


@after("match_results(")
def _(names, values):
    assert names["ious"].min() == 1 and names["found"].sum() == 24
    assert names["ranks"].tolist() == list(range(24))


@after("segment_stack(image")
def _(names, values):
    for labels, count in zip([names["labels"], *names["levels"]], (1000, 4000, 500), strict=True):
        assert_superpixels_fit(labels, count)
    assert "compactness" in values[0]


@after("felzenszwalb_graph(")
def _(names, values):
    plain, stack, by_graph = values
    for labels in (plain, stack[0]):
        assert_superpixels_fit(labels)
    assert stack[0].max() > stack[1].max()
    assert by_graph.shape == plain.shape and np.bincount(by_graph.ravel()).min() >= 20


@after('TYPES["MyHead"]')
def _(names, values):
    assert names["TYPES"].pop("MyHead").split() == ["channels", "loss_cls"]
