"""`sampfx.refine`, `sampfx refine`, and the refiner behind them."""

import json
import shutil

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.runner import Runner

import sampfx
from sampfx.apis.refinement import Refiner
from sampfx.cli import main
from sampfx.datasets import ShapesDataset, coarsening
from sampfx.errors import InputError
from sampfx.io.annotations import read_annotations
from sampfx.io.images import read_image
from sampfx.io.results import read_results
from sampfx.runs.output_folder import OutputFolder
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import outline_lengths


def ious(first, second):
    return (first & second).sum((1, 2)) / (first | second).sum((1, 2))


@pytest.fixture
def photo(coco):
    masks = read_annotations(coco / "shapes.json").images[0].masks().to_dense()
    return read_image(coco / "images/0.png"), masks


def test_the_shipped_refiner_sharpens_coarse_masks_and_keeps_good_ones():
    item = ShapesDataset(1, (240, 480), (70, 130), (5, 5), pipeline=[{"type": "LoadObjects"}])[0]
    exact = item["gt_masks"].numpy()
    coarse = np.stack([coarsening.on_grid(mask, 6) for mask in exact])

    refined = sampfx.refine(item["img"][..., ::-1], [*coarse, *exact])

    assert ious(refined[: len(exact)], exact).mean() > ious(coarse, exact).mean() + 0.05
    assert ious(refined[len(exact) :], exact).min() > 0.95


def test_the_refiners_config_trains(repo_root, small_refiner, tmp_path, quiet_runner):
    config = Config.fromfile(repo_root / "configs/quick/attentionmask_shapes.py")
    config.model = Config.fromfile(small_refiner["config"]).model
    config.train_dataloader.dataset.update(length=4, size=(64, 64), object_sizes=(24, 40))
    config.train_dataloader.dataset.objects = (0, 2)
    config.update(val_dataloader=None, val_evaluator=None, val_cfg=None, work_dir=str(tmp_path))
    config.update(log_level="ERROR", train_cfg={"max_iters": 12})
    runner = Runner.from_cfg(config)

    model = runner.train()

    assert np.isfinite(runner.message_hub.get_scalar("train/loss").data[0]).all()
    assert model.window_head.prompt_fine.any() and model.refinement_head.out[-1].weight.any()
    with pytest.raises(InputError, match="sampfx refine"):
        model.predict(None, None)


@pytest.mark.parametrize(
    "convert", [list, torch.from_numpy, np.float32, lambda masks: 255 * masks.astype(np.uint8)]
)
def test_masks_of_any_type_give_the_same(convert, photo, small_refiner):
    rgb, masks = photo
    expected = sampfx.refine(rgb, masks, **small_refiner)
    assert expected.dtype == bool and expected.shape == masks.shape and (expected != masks).any()
    assert (sampfx.refine(rgb, convert(masks), **small_refiner) == expected).all()


def test_masks_that_cannot_be_used_are_named(photo, small_refiner):
    rgb, masks = photo
    for given, message in [
        (masks[0], r"shape \(N, 72, 96\)"),
        (masks[:, 1:], "mask 0 is bool of shape"),
        (masks * 0.5 + 0.1, "threshold"),
        (np.full(masks.shape, np.nan), "threshold"),
        (None, "NoneType"),
    ]:
        with pytest.raises(InputError, match=message):
            sampfx.refine(rgb, given, **small_refiner)


def test_a_checkpoint_of_another_model_is_refused(photo, small_refiner, small_proposer):
    with pytest.raises(InputError, match="does not fit"):
        sampfx.refine(*photo, **small_refiner | {"checkpoint": small_proposer["checkpoint"]})
    with pytest.raises(InputError, match="not the config of a MaskRefiner"):
        sampfx.refine(*photo, **small_proposer)


@pytest.mark.parametrize("size", [(1, 1), (3, 400), (40, 50)])
def test_no_mask_vanishes_or_appears(size, small_refiner):
    masks = np.zeros((4, *size), bool)
    masks[1], masks[2, 0, 0], masks[3, -1] = True, True, True
    image = np.zeros((*size, 3), np.uint8)

    refined = sampfx.refine(image, masks, **small_refiner)

    assert refined.any((1, 2)).tolist() == [False, True, True, True]
    assert sampfx.refine(image, [], **small_refiner).shape == (0, *size)


def test_a_mask_is_kept_unless_the_new_one_promises_more_and_resembles_it(photo, small_refiner):
    model, given = Refiner(**small_refiner).model, CompactMasks.from_dense(photo[1][[0, 0, 0]])
    shifted = given.crop((1, 0, 97, 72))
    redrawn = CompactMasks.cat([shifted[:2], CompactMasks.from_dense(photo[1][1:])])
    model.redraw = lambda rgb, masks: (redrawn, np.array([0.1, 0.005, 0.1]))
    model.test_cfg.update(min_gain=0.01, detail_weight=0)

    refined = model.refine(photo[0], given)

    assert refined.to_rles() == [shifted.to_rles()[0], *given.to_rles()[1:]]


def test_a_mask_that_loses_detail_must_promise_more(small_refiner):
    plain = np.zeros((40, 40), bool)
    plain[10:30, 10:30] = True
    notched = plain.copy()
    notched[10:20, 20] = False
    given = CompactMasks.from_dense([plain, notched, notched])
    redrawn = CompactMasks.from_dense([notched, plain, plain])
    model = Refiner(**small_refiner).model
    model.redraw = lambda rgb, masks: (redrawn, np.array([0.02, 0.4, 0.42]))
    model.test_cfg.min_gain = 0.01

    refined = model.refine(np.zeros((40, 40, 3), np.uint8), given)

    assert outline_lengths(given).tolist() == [80, 100, 100]  # so 0.01 + 2 * 0.2 is needed
    assert (refined.to_dense() == [notched, notched, plain]).all()


def test_a_small_mask_in_a_large_image_is_refined_in_its_place(small_refiner):
    masks = np.zeros((2, 700, 900), bool)
    masks[0, 600:620, 810:840] = masks[1, 100:400, 100:500] = True

    refined = sampfx.refine(np.uint8(255) * masks.any(0), masks, **small_refiner)

    assert (ious(refined, masks) > 0.7).all()


@pytest.mark.parametrize("kind", coarsening.KINDS, ids=lambda kind: kind.__name__)
def test_each_kind_of_degrading_stays_near_its_object(kind, photo, monkeypatch):
    monkeypatch.setattr(coarsening, "KINDS", {kind: 1.0})
    masks = np.repeat(photo[1], 10, 0)
    degraded = coarsening.coarsen(CompactMasks.from_dense(masks), np.random.default_rng(0))
    overlaps = ious(degraded.to_dense(), masks)
    assert overlaps.min() > 0 and overlaps.mean() > 0.6
    assert (overlaps.mean() == 1) == (kind.__name__ == "_exact")


@pytest.fixture
def command(coco, tmp_path, small_refiner):
    """Run `sampfx refine` on records or a file, with a copy of the images."""
    images = shutil.copytree(coco / "images", tmp_path / "images")

    def run(results, out="out", *more):
        if isinstance(results, list):
            (tmp_path / "given.json").write_text(json.dumps(results))
            results = tmp_path / "given.json"
        options = {"annotations": coco / "shapes.json", "images": images, "out": tmp_path / out}
        words = [f"--{key}={value}" for key, value in (options | small_refiner).items()]
        return main(["refine", str(results), *words, *more])

    return run


@pytest.fixture
def records(coco):
    labels = json.loads((coco / "shapes.json").read_text())["annotations"]
    return [{**item, "score": item["id"] / 10, "category_id": item["id"]} for item in labels]


def test_the_command_keeps_categories_and_scores(command, records, photo, tmp_path, small_refiner):
    records[0]["segmentation"] = CompactMasks.from_dense(photo[1]).to_rles()[0]  # beside polygons

    assert command(records) == 0

    written = json.loads((tmp_path / "out/proposals.json").read_text())
    assert [(x["category_id"], x["score"]) for x in written] == [(n, n / 10) for n in (2, 1, 4, 3)]
    masks = next(read_results(tmp_path / "out")).masks(72, 96).to_dense()
    assert (masks == sampfx.refine(photo[0], photo[1][::-1], **small_refiner)).all()


def test_the_command_takes_an_annotation_file(command, coco, tmp_path):
    assert command(coco / "shapes.json") == 0
    written = json.loads((tmp_path / "out/proposals.json").read_text())
    assert [(x["id"], x["category_id"]) for x in written] == [(n, 7) for n in (1, 2, 3, 4)]


def test_the_command_goes_on_after_an_unreadable_image(command, records, coco, tmp_path, capsys):
    (tmp_path / "images/1.png").write_bytes(b"cut")
    assert command(records) == 2
    assert "1.png" in capsys.readouterr().err and len([*read_results(tmp_path / "out")]) == 1

    shutil.copy(coco / "images/1.png", tmp_path / "images")
    assert command(records) == 0
    assert "2 of 2 images (1 from an earlier run)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 9}, "lacks 1 images with results: 9"),
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "result 1 of image 1: a polygon"),
        ({"segmentation": {"size": [2, 2], "counts": [4]}}, "its RLE has size"),
    ],
)
def test_the_command_writes_nothing_for_bad_results(
    change, message, command, records, tmp_path, capsys
):
    records[-1] |= change
    assert command(records) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_the_command_never_overwrites_its_input(command, tmp_path, capsys):
    assert command([]) == 0
    assert command(tmp_path / "out") == command(tmp_path / "out/proposals.json") == 2
    assert "would be overwritten" in capsys.readouterr().err


def test_the_command_spares_the_results_of_another(command, records, tmp_path, capsys):
    results = tmp_path / "out/proposals.json"
    with OutputFolder(results.parent, "propose", [results]) as folder:
        with folder.create(results) as file:
            file.write(b"[]\n")
        folder.finish([results])
    assert command(records) == 2 and "run of `sampfx propose`" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "out/.sampfx")
    assert command(records) == 2 and results.read_bytes() == b"[]\n"


def test_the_refinement_of_other_results_stays(command, records, coco, tmp_path, capsys):
    assert command(records) == 0
    before = (tmp_path / "out/proposals.json").read_bytes()
    assert command(coco / "shapes.json") == 2 and "given.json" in capsys.readouterr().err
    assert (tmp_path / "out/proposals.json").read_bytes() == before


def test_a_detectors_class_1_keeps_its_name(command, records, coco, tmp_path):
    content = json.loads((coco / "shapes.json").read_text())
    content["categories"] = [{"id": 1, "name": "person"}, {"id": 2, "name": "car"}]
    (tmp_path / "set.json").write_text(json.dumps(content))
    (tmp_path / "r.json").write_text(json.dumps([item | {"category_id": 1} for item in records]))
    assert command(tmp_path / "r.json", "out", f"--annotations={tmp_path}/set.json") == 0
    assert main(["export", str(tmp_path / "out"), "--format=coco", f"-o={tmp_path}/new.json"]) == 0
    assert read_annotations(tmp_path / "new.json").categories == {1: "person"}


def test_only_outlines_boxes_and_areas_of_an_annotation_file_change(command, coco, photo, tmp_path):
    old = json.loads((coco / "shapes.json").read_text()) | {"info": {"version": "é"}}
    rle = CompactMasks.from_dense(photo[1]).to_rles()[0]
    first = old["annotations"][0] | {"id": 70, "attributes": {"ripe": True}}
    boxed = first | {"segmentation": [], "bbox": [60, 50, 20, 10]}
    crowd = first | {"segmentation": rle, "iscrowd": 1}
    old["annotations"][:1] = [boxed, crowd, first, first | {"segmentation": rle}]
    old["images"][0]["license"] = 3
    (tmp_path / "labels.json").write_text(json.dumps(old))

    assert command(tmp_path / "labels.json", "out", "--crowds-as=crowds") == 0
    for format in ("coco", "yolo"):
        assert (
            main(["export", str(tmp_path / "out"), "--format", format, f"-o={tmp_path}/new"]) == 0
        )

    new = json.loads((tmp_path / "new/annotations.json").read_text())
    blank = dict.fromkeys(["segmentation", "bbox", "area"])
    assert new | {"annotations": []} == old | {"annotations": []}
    assert [x | blank for x in new["annotations"]] == [x | blank for x in old["annotations"]]
    assert new["annotations"][:2] == [boxed, crowd]
    assert [type(x["segmentation"]) for x in new["annotations"][2:4]] == [list, dict]
    exported = read_annotations(tmp_path / "new/annotations.json", crowds_as="crowds").images[0]
    refined = next(read_results(tmp_path / "out")).masks(72, 96)
    assert exported.masks()[1:].iou(refined).diagonal().min() > 0.98
    assert exported.areas[1:].tolist() == refined.areas.tolist()
    assert len((tmp_path / "new/labels/0.txt").read_text().splitlines()) == len(refined) + 1
