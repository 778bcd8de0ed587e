import numpy as np
import pytest
import torch
from PIL import Image

from sampfx.applications.instrument_measures import multi_instance_scores, surface_dice
from sampfx.applications.instrument_metric import InstrumentMetric
from sampfx.applications.instrument_selection import best_for_each, select_instruments
from sampfx.cli import main
from sampfx.datasets.lazy_masks import LazyMasks
from sampfx.io.annotations import read_annotations
from sampfx.structures.masks import CompactMasks

A, B, FAR = (0, 0, 10, 10), (30, 0, 40, 10), (70, 30, 80, 40)


def rectangles(*boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, 40, 80)


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        ([A, B], [B, A], (1, 1)),
        ([A, B], [A], (1 / 2, 1 / 2)),
        ([A], [A, B, FAR], (1 / 3, 1 / 3)),
        ([A], [(5, 0, 15, 10)], (2 * 50 / 200, 1)),
        ([A], [FAR], (0, 0)),
        ([A], [], (0, 0)),
        ([], [A], (0, 0)),
        ([], [], (np.nan, np.nan)),
        # Taking the best pair first would give 12/20 and 0.
        ([A, (10, 0, 20, 10)], [(4, 0, 14, 10), (0, 0, 4, 10)], ((8 / 14 + 8 / 20) / 2, 1)),
    ],
)
def test_cases_worked_by_hand(truth, found, expected):
    scores = multi_instance_scores(rectangles(*truth), rectangles(*found))
    np.testing.assert_allclose(scores, expected)


def test_surface_dice_worked_by_hand():
    # A 10x10 square, and a bar of 30x10 that starts with it. A side of n pixels has n - 1 unit
    # steps, and each corner cuts off a diagonal of sqrt(1/2).
    square, bar, corner = rectangles(A), rectangles((0, 0, 30, 10)), 0.5**0.5
    lengths = (36 + 4 * corner) + (76 + 4 * corner)
    # Within 2 pixels: of the square all but 5 steps of its far side; of the bar its near side,
    # two corners, and 12 steps each of its top and bottom.
    near = (31 + 4 * corner) + (9 + 2 * corner + 24)
    assert surface_dice(square, bar, 2) == pytest.approx(near / lengths)
    assert surface_dice(square, bar, 20) == 1

    # As slabs: all of the square, and of the bar 12 columns of 9 inner points and 2 on edges.
    tip = 3**0.5 / 8
    areas = 81 + 36 * corner + 4 * tip, 261 + 76 * corner + 4 * tip
    near = areas[0] + 12 * (9 + 2 * corner) + 9 * corner + 2 * tip
    assert surface_dice(square, bar, 2, "slab") == pytest.approx(near / sum(areas))


def test_selection_takes_strong_groups_of_five_and_a_tenth_of_their_votes():
    def select(*groups):
        boxes = [box for box, count, _ in groups for _ in range(count)]
        scores = np.array([score for _, count, score in groups for _ in range(count)])
        return select_instruments(rectangles(*boxes), scores).boxes.tolist()

    assert select((A, 5, 0.8), (B, 5, 0.9), (FAR, 4, 1.0), (FAR, 9, 0.79)) == [[*B], [*A]]
    longer = (0, 0, 14, 10)
    assert select((A, 9, 0.9), (longer, 1, 0.9)) == [[*longer]]
    assert select((A, 10, 0.9), (longer, 1, 0.9)) == [[*A]]
    assert select((A, 5, 0.9), ((8, 0, 30, 10), 5, 0.8)) == [[*A], [10, 0, 30, 10]]
    assert select() == []


def test_the_optimal_ranking_takes_one_proposal_for_each_instrument():
    found = rectangles(FAR, (0, 0, 5, 10), (0, 0, 9, 10))
    assert best_for_each(found, rectangles(A, B)).boxes.tolist() == [[0, 0, 9, 10]]


def test_the_metric_gives_means_and_quantiles_of_three_versions():
    metric = InstrumentMetric()
    for truth, found in (([A], [A] * 5), ([A, B], [A] * 5 + [B]), ([], [])):
        instances = [{"mask": rle, "ignore_flag": 0} for rle in rectangles(*truth).to_rles()]
        predicted = {"masks": LazyMasks(rectangles(*found)), "scores": torch.ones(len(found))}
        sample = {"ori_shape": (40, 80), "instances": instances, "pred_instances": predicted}
        metric.process(None, [sample])
    figures = metric.compute_metrics(metric.results)
    assert (figures["MI_DSC"], figures["MI_NSD_q05"]) == pytest.approx((0.75, 0.525))
    assert figures["MI_DSC_unselected"] == pytest.approx((1 / 5 + 2 / 6) / 2)
    assert figures["MI_NSD_optimal_q05"] == 1


def test_the_challenges_layout_trains_and_tests(tmp_path, draw_discs, small_runner, monkeypatch):
    for part, radius in ((tmp_path / "Training", 17), (tmp_path / "Testing/Stage_3", 16)):
        for index in range(3):
            frame = part / f"Rectal resection/1/{1500 * index}"
            labels = draw_discs(frame / "raw.png", index, radius)
            if index:
                Image.fromarray(labels).save(frame / "instrument_instances.png")
        assert main(["convert", "robust-mis", str(part), "-o", str(part / "instances.json")]) == 0
    images = read_annotations(part / "instances.json").images
    assert [len(image.objects) for image in images] == [0, 2, 2]
    assert images[1].file_name == "Rectal resection/1/1500/raw.png"

    monkeypatch.setenv("SAMPFX_ROBUST_MIS_ROOT", str(tmp_path))
    runner = small_runner("instruments/attentionmask_r50_12e_robust-mis.py")
    runner.train()
    figures = runner.test()
    assert 0 < figures["instruments/MI_DSC_optimal"] <= 1 and "proposals/AR_l@1" in figures
