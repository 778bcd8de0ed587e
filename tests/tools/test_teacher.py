import importlib
import json
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from sampfx.io.annotations import AnnotatedImage, AnnotatedObject, read_annotations
from sampfx.structures.masks import CompactMasks


@pytest.fixture
def tool(repo_root, monkeypatch):
    """The tools import each other by names that the benchmarks use too."""
    folder = repo_root / "tools/teacher"
    monkeypatch.syspath_prepend(folder)
    names = [path.stem for path in folder.glob("*.py")]
    for name in names:
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield importlib.import_module
    for name in names:
        sys.modules.pop(name, None)


def filled(*boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), np.array(boxes), 192, 192)


def test_finds_are_wholes_parts_or_background(tool):
    expected = {
        (120, 60, 180, 120): (0.8, "object"),
        (120, 60, 150, 90): (0.85, "part"),
        (160, 100, 166, 106): (0.8, "object"),  # upon the first
        (20, 60, 60, 100): (0.9, "part"),  # of the named object
        (10, 50, 110, 150): (0.9, "part"),  # a clump that holds it
        (0, 0, 192, 40): (0.9, "background"),
        (50, 10, 80, 30): (0.6, "object"),  # in the sky
        (110, 150, 170, 180): (0.7, "part"),  # a heap of the next two
        (110, 150, 140, 180): (0.72, "object"),
        (140, 150, 170, 180): (0.72, "object"),
    }
    (scores, kinds), masks = zip(*expected.values(), strict=True), filled(*expected)
    found = tool("prompts").Answers(masks, np.array(scores))
    named = filled((20, 60, 100, 140))
    finds = tool("grading").Finds(named, named[:0], found[:0], np.zeros(0, bool), found)

    assert tuple(finds.kinds(tool("ground").spans_edge(masks))) == kinds


def test_a_table_is_a_whole_object_only_while_it_is_bare(tool):
    answers, table, cup = tool("prompts").Answers, 67, 47
    boxes = (0, 0, 90, 90), (100, 0, 190, 90), (30, 30, 60, 60)
    masks, categories = filled(*boxes), [table, table, cup]
    sure = answers(masks, np.ones(3))
    rows = zip(masks.to_rles(), boxes, masks.areas, categories, strict=True)
    objects = [AnnotatedObject(rle, box, area, category_id=key) for rle, box, area, key in rows]
    finds = tool("grading").Finds.of

    labelled = finds(AnnotatedImage(1, "", 192, 192, objects), sure[:0], np.zeros(0), sure[:0])
    detected = finds(AnnotatedImage(1, "", 192, 192), sure, np.array(categories), sure[:0])

    expected = dict(zip(boxes, ["part", "named object", "named object"], strict=True))
    for drawn, kinds in (
        labelled.outlines(sure),
        (detected.detected, detected.kinds(np.zeros(3, bool))),
    ):
        assert dict(zip(map(tuple, drawn.masks.boxes.tolist()), kinds, strict=True)) == expected


def test_a_detection_that_looks_like_ground_is_no_whole_object(tool):
    sure = tool("prompts").Answers(filled((0, 100, 192, 192), (30, 30, 60, 60)), np.ones(2))
    image = AnnotatedImage(1, "", 192, 192)
    finds = tool("grading").Finds.of(image, sure, np.array([15, 16]), sure[:0])

    is_ground = tool("ground").spans_edge(finds.detected.masks)

    kinds = dict(zip(finds.detected.masks.areas, finds.kinds(is_ground), strict=True))
    assert kinds == {192 * 92: "part", 30 * 30: "named object"}


def test_a_patch_that_looks_like_the_ground_is_ground(tool, monkeypatch):
    ground, thing, sky = tool("ground"), (96, 96, 160, 160), (0, 0, 192, 48)
    monkeypatch.setattr(ground, "STEPS", 60)
    middle = torch.randn(1, 4, 12, 12, generator=torch.Generator().manual_seed(0)) / 10
    middle[..., 6:10, 6:10] += 1
    middle[..., 8:10, 1:3] += 1
    maps = None, None, middle, torch.zeros(1, 4, 6, 6)
    view = tool("prompts").View(maps, (192, 192), np.ones(4))

    learnt = ground.Ground(*(ground.draw_cells(view, filled(box)) for box in (thing, sky)))

    like_thing, like_sky = learnt.chances(view, filled((16, 128, 48, 160), (16, 64, 48, 96)))
    assert like_thing < 0.2 and like_sky > 0.8


def test_a_superpixels_middle_lies_on_it_even_if_it_is_a_ring(tool):
    labels = np.zeros((40, 60), np.int32)
    labels[5:36, 5:36], labels[15:26, 15:26] = 1, 2

    xs, ys = tool("search")._middles(labels).astype(int).T

    assert labels[ys, xs].tolist() == [0, 1, 2] and (xs[2], ys[2]) == (20, 20)


def test_drawn_scenes_are_a_data_set_with_separate_objects(tool, tmp_path, monkeypatch):
    Image.fromarray(np.full((192, 192, 3), 200, np.uint8)).save(tmp_path / "a.jpg")
    image = {"id": 1, "file_name": "a.jpg", "height": 192, "width": 192}
    item = {"image_id": 1, "segmentation": filled((20, 20, 90, 80)).to_rles()[0]}
    (tmp_path / "a.json").write_text(json.dumps({"images": [image], "annotations": [item]}))
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "a.json"), str(tmp_path), "--count", "4"])

    tool("draw_scenes").main()

    scenes = read_annotations(tmp_path / "scenes.json").images
    assert len(scenes) == 4 and sum(len(scene.objects) for scene in scenes) > 8
    assert all(scene.masks().to_dense().sum(0).max(initial=0) <= 1 for scene in scenes)
