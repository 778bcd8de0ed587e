import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from sampfx.errors import InputError
from sampfx.evaluation.superpixels import measure
from sampfx.io.images.label_maps import write_label_map
from sampfx.ops.superpixels.regions import connected_parts
from sampfx.superpixels import segment, segment_stack

HAS_CONTRIB = hasattr(cv2, "ximgproc")
SEEDS = pytest.param("seeds", marks=pytest.mark.skipif(not HAS_CONTRIB, reason="no opencv-contrib"))
METHODS = ["fh", "deepfh", "slic", "etps", "watershed", SEEDS, "ea-slic", "ea-etps", "ea-fh"]
PHOTO = data.astronaut()[::4, 40:424:4]


def assert_superpixels(labels, shape, count):
    assert (labels.shape, labels.dtype) == (shape, np.int32)
    found = len(np.unique(labels))
    assert labels.min() == 0
    assert found == labels.max() + 1 == connected_parts(labels).max() + 1
    assert abs(found - count) <= 0.05 * count


@pytest.mark.parametrize("method", METHODS)
def test_connected_labels_at_each_count(method):
    counts = [1, 7, 130, 700, 5000]
    for labels, count in zip(segment_stack(PHOTO, method, counts), counts, strict=True):
        assert_superpixels(labels, PHOTO.shape[:2], count)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (50, 1), (40, 30)])
def test_flat_and_odd_images(method, shape):
    labels = segment(np.full((*shape, 3), 77, np.uint8), method, 25)
    assert_superpixels(labels, shape, min(25, shape[0] * shape[1]))


@pytest.mark.parametrize("method", METHODS)
def test_more_superpixels_than_pixels_are_clamped(method):
    assert_superpixels(segment(PHOTO[:9, :11], method, 10**9), (9, 11), 99)


@pytest.mark.parametrize("method", METHODS)
def test_follows_a_disc(method):
    rows, columns = np.indices((96, 128))
    disc = np.hypot(rows - 45, columns - 70) < 31
    noise = np.random.default_rng(0).integers(0, 12, (96, 128, 3))
    image = (np.where(disc[..., None], (200, 60, 40), (40, 90, 160)) + noise).astype(np.uint8)
    # SLIC's defaults are for photographs: the blur gives a drawn edge a halo of superpixels, and
    # without the blur the low compactness follows the noise.
    sharp = {"sigma": 0, "compactness": 10} if method.endswith("slic") else {}
    assert measure(segment(image, method, 100, **sharp), disc).aiou > 0.97


def test_any_form_of_image_gives_the_same_result(tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    frozen = PHOTO.copy()
    frozen.flags.writeable = False
    for image in (tmp_path / "a.png", PHOTO / 255, PHOTO.astype(np.uint16) * 257, frozen):
        np.testing.assert_array_equal(segment(image, "slic", 50), segment(PHOTO, "slic", 50))


@pytest.mark.parametrize(
    ("method", "name", "values"),
    [
        ("etps", "compactness", [2, 40]),
        ("fh", "sigma", [0, 2]),
        ("ea-etps", "edges", ["canny", "sobel"]),
    ],
)
def test_a_list_gives_each_level_its_own_value(method, name, values):
    stack = segment_stack(PHOTO, method, [80, 80], **{name: values})
    assert (stack[0] != stack[1]).any()
    for labels, value in zip(stack, values, strict=True):
        np.testing.assert_array_equal(labels, segment(PHOTO, method, 80, **{name: value}))


@pytest.mark.parametrize(
    ("method", "counts", "params", "message"),
    [
        ("ers", [9], {}, "ea-etps.*'ers'"),
        ("etps", [0], {}, "count"),
        ("etps", [2.5], {}, "whole"),
        ("etps", 9, {}, "list"),
        ("etps", [9], {"prior": 1}, "no parameter prior; it has compactness"),
        ("etps", [9, 8], {"compactness": [1]}, "each of 2"),
        ("etps", [9], {"compactness": float("nan")}, "compactness"),
        ("slic", [9], {"compactness": "ten"}, "compactness"),
        ("ea-etps", [9], {"combine": "mix"}, "join, overlay"),
        ("ea-etps", [9], {"surplus": 0.5}, "surplus"),
        ("folder", [9], {}, "needs the parameter folder"),
        ("folder", [9], {"folder": "."}, "as a path"),
    ],
)
def test_bad_settings_are_named(method, counts, params, message):
    with pytest.raises(InputError, match=message):
        segment_stack(PHOTO, method, counts, **params)


def test_seeds_names_its_package(monkeypatch):
    monkeypatch.delattr(cv2, "ximgproc", raising=False)
    with pytest.raises(InputError, match="opencv-contrib-python"):
        segment(PHOTO, "seeds", 50)


def test_maps_from_a_folder(tmp_path):
    Image.fromarray(PHOTO).save(photo := tmp_path / "a.jpg")
    stored = segment(PHOTO, "slic", 100)
    for count in (50, 103):
        (tmp_path / str(count)).mkdir()
        write_label_map(500 - 2 * stored, tmp_path / str(count) / "a.png")
    folder = tmp_path / "{count}"
    merged, kept = segment_stack(photo, "folder", [50, 103], folder=folder)
    assert_superpixels(merged, stored.shape, 50)
    np.testing.assert_array_equal(kept, stored)
    np.testing.assert_array_equal(segment(photo, "folder", 50, folder=folder, fit=False), stored)
    write_label_map(stored.T, tmp_path / "50/a.png")
    with pytest.raises(InputError, match=r"a\.png.*\(96, 128\).*\(128, 96\)"):
        segment(photo, "folder", 50, folder=folder)
