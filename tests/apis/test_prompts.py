import copy

import numpy as np
import pytest
import torch
from skimage import draw

import sampfx
from sampfx.errors import InputError
from sampfx.models.serving.mmdet_model import is_plain
from sampfx.models.wrappers.base import DetectorWrapper

BOXES = np.array([[300, 40, 420, 160], [30, 30, 90, 90], [100, 120, 260, 220]])
COLOURS = [(200, 30, 30), (30, 60, 200), (30, 160, 40)]


def scene_of(size, boxes):
    """Ellipses that fill the boxes, and their masks."""
    image, masks = np.full((*size, 3), 225, np.uint8), np.zeros((len(boxes), *size), bool)
    for mask, (left, top, right, bottom), colour in zip(masks, boxes, COLOURS, strict=False):
        centre = (top + bottom - 1) / 2, (left + right - 1) / 2
        mask[draw.ellipse(*centre, (bottom - top) / 2, (right - left) / 2)] = True
        image[mask] = colour
    return image, masks


def ious(found, masks):
    return (found.masks & masks).sum((1, 2)) / (found.masks | masks).sum((1, 2))


@pytest.fixture(scope="module")
def proposer():
    proposer = sampfx.Proposer(top=50, tile=0)
    # Half the usual size, for speed.
    prepare = proposer.backend.prepare
    proposer.backend.prepare = lambda rgb, path=None, scale=None: prepare(
        rgb, path, scale or 448 / max(rgb.shape)
    )
    return proposer


@pytest.fixture(scope="module")
def encoded(proposer):
    return proposer.encode(scene_of((240, 448), BOXES)[0])


@pytest.fixture
def encodings(proposer, monkeypatch):
    """The height and width of each input that is encoded from here on."""
    seen, encode = [], proposer.model.encode
    monkeypatch.setattr(
        proposer.model, "encode", lambda x, *a: seen.append(x.shape[2:]) or encode(x, *a)
    )
    return seen


def test_each_box_and_point_gets_its_objects_mask_without_a_new_encoding(
    proposer, encoded, encodings
):
    masks, centres = scene_of((240, 448), BOXES)[1], (BOXES[:, :2] + BOXES[:, 2:]) / 2
    assert ious(proposer(encoded, boxes=BOXES), masks).min() > 0.9
    assert ious(proposer(encoded, points=torch.tensor(centres)), masks).min() > 0.9
    assert ious(proposer(encoded, boxes=BOXES[1].tolist()), masks[1:2]) > 0.9
    assert ious(proposer(encoded, boxes=BOXES[1:2, [2, 3, 0, 1]]), masks[1:2]) > 0.9
    assert proposer(encoded, boxes=[]).masks.shape == (0, 240, 448)
    assert len(proposer(encoded, points=np.zeros((0, 2)))) == 0
    assert not encodings


def test_a_callers_autocast_changes_nothing(proposer):
    def results():
        photo = proposer.encode(image)
        prompts = {"boxes": BOXES[:1]}, {"points": [[360, 100]]}, {"like": BOXES[:1]}, {}
        return [proposer(photo, **prompt).to_coco() for prompt in prompts]

    image = scene_of((240, 448), BOXES)[0]
    with torch.autocast(proposer.device.type, torch.float16):
        found = results()
    assert all(found) and found == results()


def test_an_encoding_stands_in_for_its_photograph(proposer, encoded):
    plain = proposer(scene_of((240, 448), BOXES)[0])
    for _ in range(2):
        assert proposer(encoded).to_coco() == plain.to_coco()


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_subclass_or_wrapper_has_the_last_word(proposer, encoded, monkeypatch, is_wrapped):
    class OnlyTheBest(DetectorWrapper if is_wrapped else type(proposer.model)):
        def predict(self, *args, **kwargs):
            (sample,) = super().predict(*args, **kwargs)
            sample.pred_instances = sample.pred_instances[:1]
            return [sample]

    if is_wrapped:
        model = OnlyTheBest.__new__(OnlyTheBest)
        torch.nn.Module.__init__(model)
        model.detector = proposer.model
    else:
        model = copy.copy(proposer.model)
        model.__class__ = OnlyTheBest
    monkeypatch.setattr(proposer.backend, "model", model)
    monkeypatch.setattr(proposer.backend, "is_plain", is_plain(model))
    assert len(proposer(encoded)) == 1


def test_examples_are_sought_among_all_windows_whatever_top_is(proposer, monkeypatch):
    def candidates(top):
        monkeypatch.setitem(proposer.model.test_cfg, "max_per_img", top)
        return proposer.encode(scene_of((96, 448), BOXES[1:2])[0]).photo.whole.described()[0]

    for name, value in {"windows": 200, "windows_per_mask": 1}.items():
        monkeypatch.setitem(proposer.model.test_cfg, name, value)
    np.testing.assert_array_equal(candidates(5).boxes, candidates(1000).boxes)


def test_a_sound_prompt_never_gets_an_empty_mask(proposer, encoded):
    boxes = np.array([[5.2, 200.2, 5.4, 200.4], [0, 230, 448, 231], [440, 230, 900, 900]])
    found = proposer(encoded, boxes=boxes)
    assert found.compact.areas.all() and (found.boxes[:, :2] >= boxes[:, :2] - 2).all()
    assert proposer(encoded, points=[[0, 0], [448, 240], [280, 10]]).compact.areas.all()


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        (dict(boxes=[[0, 0, 9, 9], [300, 40, 300, 120]]), r"boxes\[1\].*no area"),
        (dict(boxes=[[500, 0, 600, 9]]), "outside the photograph of 448x240"),
        (dict(boxes=[[0.1, 0.2, 0.5, 0.6]]), "in pixels"),
        (dict(boxes=[[0, 0, np.nan, 9]]), "not finite"),
        (dict(boxes=[[0, 0, 9, 9, 0.9]]), r"shape \(N, 4\)"),
        (dict(boxes=[[0, 0, 9, 9], [1]]), "rows of 4 numbers"),
        (dict(points=[[100, 400]]), "a point is x, y"),
        (dict(points="cup"), "rows of 2 numbers"),
        (dict(points=[[5, 5], [7, 7]], boxes=[0, 0, 9, 9]), "1 boxes, but points for 2"),
        (dict(points=[[5, 5], [7, 7]], labels=[1, 0]), r"no positive click.*\(1, K, 2\)"),
        (dict(points=[[[5, 5], [7, 7]]], labels=[1, 0]), r"shape \(1, 2\)"),
        (dict(points=[[[5, 5], [5.2, 5]]], labels=[[1, 0]]), "both a positive and a negative"),
        (dict(points=[[[5, 5]], [[5, 5], [7, 7]]]), "with the label -1"),
        (dict(points=[[5, 5]], labels=[2]), "a label must be 1"),
        (dict(boxes=[0, 0, 9, 9], labels=[1]), "give points too"),
        (dict(multimask=True), "give points or boxes"),
    ],
)
def test_a_bad_prompt_is_named(proposer, encoded, prompts, message):
    with pytest.raises(InputError, match=message):
        proposer(encoded, **prompts)


def test_other_models_refuse_prompts_and_encodings(model_files, scene, encoded):
    other = sampfx.Proposer(*model_files)
    with pytest.raises(InputError, match="RedRegions takes no prompts"):
        other(scene, boxes=[[10, 10, 40, 30]])
    with pytest.raises(InputError, match="another Proposer"):
        other(encoded)


def test_a_tiny_box_in_a_large_photograph_is_read_from_one_closer_view(proposer, encodings):
    boxes = np.array([[3000, 150, 3040, 180], [500, 20, 900, 280], [3060, 150, 3090, 190]])
    image, masks = scene_of((300, 4000), boxes)
    encoded = proposer.encode(image)
    for _ in range(2):
        assert ious(proposer(encoded, boxes=boxes), masks).min() > 0.85
    assert encodings == [(1024, 1024), (320, 672)]
