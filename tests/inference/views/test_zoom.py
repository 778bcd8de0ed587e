"""The zoom around a model whose right answer is known: it finds bright regions."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from sampfx.errors import ImageError
from sampfx.inference.candidates import Candidates
from sampfx.inference.proposals import Proposals
from sampfx.inference.ranking import Ranking
from sampfx.inference.suppression import Suppression
from sampfx.inference.views import zoom
from sampfx.inference.views.tiles import Tiles
from sampfx.inference.views.view import scales_for, views_for
from sampfx.inference.views.zoom import Zoom
from sampfx.ops.boxes import sides
from sampfx.structures.masks import CompactMasks


class BrightRegions:
    """It sees nothing under 4 pixels, is sure from 16, and has a budget of 200 masks."""

    def __init__(self, batch_size=1, side=640):
        self.batch_size, self.side, self.calls = batch_size, side, []

    def prepare(self, rgb, path=None, scale=None):
        scale = scale or self.side / max(rgb.shape[:2])
        return cv2.resize(rgb[..., 0], None, None, scale, scale, cv2.INTER_AREA)

    def start(self, batch, share=1.0):
        self.calls.append([image.shape[1] for image in batch])
        return [lambda image=image: self.find(image, round(200 * share)) for image in batch]

    def find(self, image, budget):
        places = ndimage.find_objects(ndimage.label(image > 127)[0])
        boxes = np.reshape([[x.start, y.start, x.stop, y.stop] for y, x in places], (-1, 4))
        boxes = boxes[sides(boxes).max(1) >= 4][:budget]
        masks = CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, *image.shape)
        scores = np.float32(0.9 * np.minimum(sides(boxes).max(1) / 16, 1))
        found, ranking = Proposals(masks.boxes, scores, masks), Ranking(Suppression("nms", 0.5))

        def draw(index, size):
            return masks[index].resize(*size)

        return Candidates(found, image.shape, ranking, draw, capacity=budget)

    @property
    def views(self):
        return sum(map(len, self.calls))


def squares(size, rows, columns, side=8, pitch=16):
    """A field of them in the top left corner of an image of this height and width."""
    cell, image = np.zeros((pitch, pitch, 3), np.uint8), np.zeros((*size, 3), np.uint8)
    cell[4 : 4 + side, 4 : 4 + side] = 255
    image[: rows * pitch, : columns * pitch] = np.tile(cell, (rows, columns, 1))
    return image


def count(found):
    return len(found.select(max_overlap=0.05))


def test_tiles_come_in_batches_and_the_result_does_not_depend_on_them():
    image, model = np.zeros((100, 250, 3), np.uint8), BrightRegions(2, side=250)
    image[10:20, 70:80] = image[60:70, 20:230] = 255

    batched = Zoom(model, tiles=Tiles(100, scale=1))(image)

    assert model.calls == [[100, 100], [100, 250]]
    assert batched.boxes.tolist() == [[20, 60, 230, 70], [70, 10, 80, 20]]
    alone = Zoom(BrightRegions(side=250), tiles=Tiles(100, scale=1))(image)
    assert batched.compact.to_rles() == alone.compact.to_rles()


@pytest.mark.parametrize(("size", "views"), [(640, 1), (2560, 2), (7680, 2)])
def test_a_scene_of_large_objects_costs_one_trial_whatever_its_size(size, views):
    model, image = BrightRegions(), squares((size, size), 2, 2, size // 4, size // 2)
    assert len(Zoom(model, 2)(image)) == 4 and model.views == views


def test_closer_views_go_to_the_small_objects_and_draw_them_exactly():
    model, image = BrightRegions(), squares((640, 640), 4, 4, side=7)
    found = Zoom(model, 2)(image)
    # The view that holds them, and one that shows that the rest is empty.
    assert model.calls == [[640], [448], [448]]
    assert len(found) == 16 and found.scores.min() > 0.7
    np.testing.assert_array_equal(found.masks.any(0), image[..., 0] > 0)


@pytest.mark.parametrize("tiles", [None, Tiles(640)])
@pytest.mark.parametrize("rows", [20, 40, 100])
def test_a_field_is_counted_beyond_the_budget_even_if_the_whole_view_shows_nothing(rows, tiles):
    image = squares((16 * rows, 16 * rows), rows, rows)
    assert count(Zoom(BrightRegions(), 2, tiles, masks=200)(image)) == rows**2


@pytest.mark.parametrize("size", [640, 1280])
def test_a_field_is_counted_even_if_it_is_unseen_in_the_photographs_own_pixels(size):
    image = squares((size, size), size // 64, size // 64, side=3, pitch=64)
    image |= np.roll(image, (32, 32), (0, 1))
    assert not len(Zoom(BrightRegions(), 1)(image))
    assert count(Zoom(BrightRegions(), 4)(image)) == 2 * (size // 64) ** 2


def test_a_mask_that_fills_a_closer_view_does_not_end_the_search_for_unseen_objects():
    class MistakesTheField(BrightRegions):
        def find(self, image, budget):
            is_trial = len(self.calls) == 2
            return super().find(np.full_like(image, 255) if is_trial else image, budget)

    image = squares((1280, 1280), 40, 40, side=3, pitch=32)
    found = Zoom(MistakesTheField(), 4)(image)
    assert count(found[found.compact.areas < 100]) == 40**2


@pytest.mark.parametrize(("side", "closer"), [(896, 672), (512, 512), (256, 448)])
def test_a_blank_photograph_costs_one_trial_at_each_scale_of_a_size_to_suit_the_model(side, closer):
    model = BrightRegions(side=side)
    assert not len(Zoom(model, 2)(np.zeros((4 * side, 4 * side, 3), np.uint8)))
    assert model.calls == [[side], [closer], [closer], [448]]


def test_without_closer_views_a_crowded_view_gets_a_larger_budget():
    model = BrightRegions()
    assert len(Zoom(model, 0, masks=200)(squares((640, 640), 30, 30))) == 900
    assert model.calls == [[640]] * 3


def test_only_top_cuts_a_result_and_a_model_without_zoom_warns(caplog):
    image = squares((640, 640), 30, 30)
    assert len(Zoom(BrightRegions(), 2, masks=200, top=300)(image)) == 300 and not caplog.text
    assert len(Zoom(BrightRegions(), masks=200)(image)) == 200 and "budget" in caplog.text


def test_a_budget_that_fills_top_is_not_crowded():
    model = BrightRegions()
    assert len(Zoom(model, 1, top=150)(squares((640, 640), 30, 30))) == 150 and model.views == 1


def test_closer_views_run_as_batches_with_the_same_result():
    image, model = squares((640, 640), 40, 40), BrightRegions(batch_size=8)
    batched, alone = (Zoom(item, 2)(image) for item in (model, BrightRegions()))
    assert [*map(len, model.calls[:3])] == [1, 8, 8]
    assert batched.to_coco() == alone.to_coco()


def test_too_many_views_are_refused_before_they_run(monkeypatch):
    monkeypatch.setattr(zoom, "MAX_VIEWS", 10)
    model = BrightRegions()
    with pytest.raises(ImageError, match="640x640.*16 closer views, and the limit is 10"):
        Zoom(model, 2)(squares((640, 640), 40, 40))
    assert model.views == 1


def test_a_prompts_closer_view_holds_its_box():
    rng, size = np.random.default_rng(0), (5000, 7001)
    starts = rng.uniform(0, 1, (3000, 2)) * (6601, 4600)
    boxes = np.hstack([starts, starts + rng.uniform(1, 400, (3000, 1))])
    scales = scales_for(boxes, 0.128, 1)
    assert ((scales > 0) == (sides(boxes)[:, 0] * 0.128 < 40)).all()
    views = views_for(boxes, scales, size, 896)
    assert sorted(np.concatenate([*views.values()])) == [*range(3000)]
    for view, index in views.items():
        assert ((boxes[index] - view.box) * (1, 1, -1, -1) >= 0).all()
        assert view.box[2] <= 7001 and view.box[3] <= 5000
    assert not scales_for(boxes, 0.75, 1).any()
