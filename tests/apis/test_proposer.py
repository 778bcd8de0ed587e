import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_mask

import sampfx
from sampfx.errors import InputError
from sampfx.io.configs import read_config, storable_config
from sampfx.io.weights import read_weights, save_weights
from sampfx.models.serving import viewer

BOXES = [[10, 10, 40, 30], [50, 40, 70, 50], [4, 40, 20, 56]]


def test_path_picture_and_array_give_the_objects_in_the_photographs_coordinates(
    model_files, scene, tmp_path
):
    proposer = sampfx.Proposer(*model_files)
    Image.fromarray(scene).save(tmp_path / "scene.png")
    for image in (tmp_path / "scene.png", Image.fromarray(scene), scene, scene / 255):
        proposals = proposer(image)
        assert proposals.boxes[:3].tolist() == BOXES
        np.testing.assert_allclose(proposals.scores, [1, 0.8, 0.6, 0.5])
        np.testing.assert_array_equal(proposals[:1].masks, [scene[..., 0] == 255])


def test_proposals_select_as_arrays_do_and_become_coco_records(model_files, scene):
    proposals = sampfx.Proposer(*model_files)(scene)
    assert proposals[1].boxes.tolist() == [BOXES[1]]
    assert len(proposals[proposals.scores > 0.7]) == 2
    assert len(list(proposals)) == 4 and proposals[[]].masks.shape == (0, 60, 80)
    record = json.loads(json.dumps(proposals.to_coco(7, "a.jpg")))[1]
    assert (record["image_id"], record["file_name"]) == (7, "a.jpg")
    assert record["bbox"] == coco_mask.toBbox(record["segmentation"]).tolist() == [50, 40, 20, 10]
    with pytest.raises(InputError, match="80x60.*80x30"):
        proposals.draw(scene[:30])


@pytest.mark.parametrize(
    ("options", "scores"),
    [
        (dict(top=2), [1, 0.8]),
        (dict(top=5), [1, 0.8, 0.6, 0.5, 0.4]),
        (dict(min_score=0.55), [1, 0.8, 0.6]),
        (dict(max_overlap=0.9, top=6), [1, 0.8, 0.6]),
        (dict(max_overlap=0.9, min_score=0.7), [1, 0.8]),
    ],
)
def test_selection(model_files, scene, options, scores):
    np.testing.assert_allclose(sampfx.Proposer(*model_files, **options)(scene).scores, scores)


def test_refinement_can_be_turned_off(model_files, scene):
    assert sampfx.Proposer(*model_files, refine=False)(scene).compact.areas[0] == 20 * 30


@pytest.mark.parametrize("size", [(1, 1), (3, 4000), (4000, 1)])
@pytest.mark.parametrize("value", [0, 255])
def test_odd_sizes_and_flat_colours_give_a_valid_result(model_files, size, value):
    image = np.full((*size, 3), value, np.uint8)
    proposals = sampfx.Proposer(*model_files)(image)
    assert proposals.masks.shape == (2 * bool(value), *size) and proposals.masks.all()
    assert proposals.draw(image).ndim == 3


@pytest.mark.parametrize("weights", [{"other": torch.ones(1)}, {"threshold": torch.ones(2)}])
def test_checkpoint_that_does_not_fit_is_an_error(model_files, weights):
    save_weights(model_files[1], weights)
    with pytest.raises(InputError, match="red.safetensors does not fit .*red.py.*threshold"):
        sampfx.Proposer(*model_files)


def test_wrong_model_is_named(model_files):
    config, checkpoint = model_files
    with pytest.raises(InputError, match="red.py needs a checkpoint"):
        sampfx.Proposer(config)
    with pytest.raises(InputError, match="red.safetensors holds only weights"):
        sampfx.Proposer(checkpoint)
    config.write_text(config.read_text().replace("RedRegions", "Unheard"))
    with pytest.raises(InputError, match="red.py.*Unheard"):
        sampfx.Proposer(config, checkpoint)
    config.write_text("model = (")
    with pytest.raises(InputError, match="red.py: SyntaxError"):
        sampfx.Proposer(config, checkpoint)


@pytest.mark.parametrize(
    "options", [dict(top=0), dict(min_score=50), dict(max_overlap=-1), dict(device="abacus")]
)
def test_wrong_option_is_named(model_files, options):
    with pytest.raises(InputError, match=next(iter(options))):
        sampfx.Proposer(*model_files, **options)


def with_config(model_files, **changes):
    config, checkpoint = model_files
    stored = storable_config(read_config(config))
    stored["model"] |= changes
    save_weights(checkpoint, read_weights(checkpoint)["state_dict"], {"config": stored})
    return checkpoint


def test_weights_with_their_config_are_a_whole_model(model_files, scene):
    assert sampfx.Proposer(with_config(model_files))(scene).boxes[:3].tolist() == BOXES
    with pytest.raises(InputError, match="takes no checkpoint"):
        sampfx.Proposer(model_files[1], model_files[1])


@pytest.mark.parametrize(
    "changes",
    [{"type": "builtins.dict"}, {"type": "json"}, {"detector": "a.B"}, {"config": "mine.py"}],
)
def test_a_stored_config_names_no_code(model_files, changes):
    with pytest.raises(InputError, match="red.safetensors.*a stored config may"):
        sampfx.Proposer(with_config(model_files, **changes))


def test_top_lowers_the_work_of_a_model_that_has_a_budget(model_files):
    def asked(**options):
        return sampfx.Proposer(*model_files, top=2, **options).model.test_cfg.max_per_img

    assert asked() == 4
    config = model_files[0]
    config.write_text(config.read_text().replace("refine=True", "refine=True, windows_per_mask=3"))
    assert (asked(), asked(max_overlap=0.5)) == (2, 4)


def test_map_takes_frames_that_share_one_buffer(model_files, scene):
    def frames():
        for _ in range(3):
            yield scene
            scene[...] = np.roll(scene, 2, axis=0)

    proposer = sampfx.Proposer(*model_files)
    assert [found.boxes[0, 1] for found in proposer.map(frames())] == [10, 12, 14]
    for wrong in ({"images": scene}, {"images": "a.jpg"}, {"images": [], "batch_size": 0}):
        with pytest.raises(InputError, match="several images|batch_size"):
            proposer.map(**wrong)


@pytest.mark.parametrize(("on_cpu", "cores"), [(True, 1), (True, 3), (True, 8), (False, 1)])
@pytest.mark.parametrize("count", [0, 4])
def test_map_gives_every_result_before_its_iterables_error(
    model_files, scene, monkeypatch, on_cpu, cores, count
):
    def frames():
        yield from (np.roll(scene, n, axis=0) for n in range(count))
        raise OSError("the camera is gone")

    proposer, tops = sampfx.Proposer(*model_files), []
    monkeypatch.setattr(proposer.backend, "on_cpu", on_cpu)  # False takes a GPU's way
    monkeypatch.setattr(proposer.backend, "cores", lambda: cores)
    with pytest.raises(OSError, match="the camera is gone"):
        for found in proposer.map(frames()):
            tops.append(found.boxes[0, 1])
    assert tops == [10, 11, 12, 13][:count]


def test_threads_take_turns_with_mmengines_one_default_scope(model_files, scene, monkeypatch):
    backend, meeting = sampfx.Proposer(*model_files).backend, threading.Barrier(2)
    compose = viewer.Compose

    def waiting_compose(steps):
        with suppress(threading.BrokenBarrierError):
            meeting.wait(0.2)
        return compose(steps)

    monkeypatch.setattr(viewer, "Compose", waiting_compose)
    with ThreadPoolExecutor(2) as pool:
        inputs = list(pool.map(lambda scale: backend.prepare(scene, scale=scale), [2, 3]))
    assert meeting.broken and [*map(backend.input_size, inputs)] == [(120, 160), (180, 240)]


def test_a_threads_share_of_the_cores_leaves_all_other_threads_alone(model_files):
    def on_new_thread(set_up=int):
        with ThreadPoolExecutor(1, initializer=set_up) as pool:
            return pool.submit(torch.get_num_threads).result()

    backend, before = sampfx.Proposer(*model_files).backend, torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        assert on_new_thread(lambda: backend.take_share(2)) == 2
        assert torch.get_num_threads() == on_new_thread() == 4
    finally:
        torch.set_num_threads(before)
