import numpy as np
import pytest
from skimage import data, measure, segmentation

from sampfx.errors import InputError
from sampfx.evaluation.superpixels import measure as quality
from sampfx.io.annotations.segmentations import read_segmented_images
from sampfx.ops import threads
from sampfx.ops.superpixels.pixel_graph import colour_distances
from sampfx.superpixels import felzenszwalb, felzenszwalb_graph, felzenszwalb_stack
from sampfx.superpixels.fh import fh_stack

PHOTO = data.chelsea()[60:210, 100:300]


def connected_count(labels):
    parts = measure.label(labels, background=-1, connectivity=1).max()
    assert np.array_equal(np.unique(labels), np.arange(parts))
    return parts


@pytest.mark.parametrize("image", [PHOTO, data.coffee()[:160, 150:350], data.camera()[200:350]])
@pytest.mark.parametrize(("scale", "sigma", "min_size"), [(1, 0.8, 20), (100, 0.5, 50), (30, 2, 0)])
def test_photographs_get_scikit_images_labels(image, scale, sigma, min_size):
    expected = segmentation.felzenszwalb(image, scale, sigma, min_size)
    assert np.array_equal(felzenszwalb(image, scale, sigma, min_size), expected)


def test_floats_and_sixteen_bits_keep_their_precision():
    noisy = (PHOTO + np.random.default_rng(0).random(PHOTO.shape)) / 256
    for image in (noisy, (noisy * 65535).astype(np.uint16)):
        expected = segmentation.felzenszwalb(image, 50, 0.3)
        assert np.array_equal(felzenszwalb(image, 50, 0.3), expected)


def test_the_form_of_the_array_does_not_matter():
    expected = felzenszwalb(PHOTO, 50, sigma=0)
    frozen = np.asfortranarray(PHOTO)
    frozen.flags.writeable = False
    rgba = np.dstack([PHOTO, np.full_like(PHOTO[..., 0], 255)])
    for image in (frozen, rgba, PHOTO.astype(np.uint16) * 257, PHOTO / np.float32(255)):
        assert np.array_equal(felzenszwalb(image, 50, sigma=0), expected)
    planes = PHOTO.transpose(2, 0, 1)
    assert np.array_equal(felzenszwalb(planes, 50, sigma=0, channel_axis=0), expected)


def test_a_stack_equals_its_single_maps():
    settings = [(10, 10, 1), (60, 15, 0), (120, 30, 1)]
    scales, min_sizes, sigmas = np.array(settings).T
    expected = [felzenszwalb(PHOTO, scale, sigma, size) for scale, size, sigma in settings]
    assert np.array_equal(felzenszwalb_stack(PHOTO, scales, min_sizes, sigmas), expected)


def test_own_weights_are_used_and_left_unchanged():
    weights = colour_distances(PHOTO, 0.8, 4)
    before = weights.copy()
    assert np.array_equal(felzenszwalb_graph(weights, 50 / 255), felzenszwalb(PHOTO, 50))
    assert np.array_equal(weights, before)
    wall = np.zeros((2, 3, 4))
    wall[0, :, 1] = 1
    assert felzenszwalb_graph(wall, 0.5, 1).tolist() == [[0, 0, 1, 1]] * 3


def test_counts_are_exact_connected_and_independent_of_each_other():
    counts = [300, 1, 2000, 8000, 25000, 40]
    maps = fh_stack(PHOTO, counts)
    assert maps.dtype == np.int32
    assert [connected_count(labels) for labels in maps] == counts
    for count, labels in zip(counts, maps, strict=True):
        assert np.array_equal(fh_stack(PHOTO, [count])[0], labels)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (3, 4000), (40, 50)])
@pytest.mark.parametrize("colours", [1, 256])
def test_tiny_thin_and_flat_images(shape, colours):
    image = np.random.default_rng(0).integers(colours, size=(*shape, 3), dtype=np.uint8)
    for count, labels in zip([5, 100], fh_stack(image, [5, 100]), strict=True):
        assert connected_count(labels) == min(count, labels.size)
    assert felzenszwalb(image).shape == shape


def test_flat_shapes_keep_their_outline_at_any_count():
    truth = np.zeros((60, 80), np.uint8)
    truth[13:41, 22:57] = 200
    for labels in fh_stack(truth, [2, 50], sigma=0):
        assert quality(labels, truth).ue == 0


def test_parameters_for_each_level_and_threads(monkeypatch):
    params = {"sigma": [0, 1, 1], "scales": [5, 5, 40], "contrast": [0, 10, 10]}
    expected = [
        fh_stack(PHOTO, [200], **{name: values[n] for name, values in params.items()})[0]
        for n in range(3)
    ]
    assert len({labels.tobytes() for labels in expected}) == 3
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    assert np.array_equal(fh_stack(PHOTO, [200] * 3, **params), expected)


def test_minimum_sizes_give_the_papers_fh():
    maps = fh_stack(PHOTO, [1, 1], scales=[10, 60], min_sizes=[10, 30], sigma=1)
    for labels, scale, min_size in zip(maps, [10, 60], [10, 30], strict=True):
        whole = segmentation.felzenszwalb(PHOTO, scale, 1, min_size)
        assert np.array_equal(labels + 1, measure.label(whole, background=-1, connectivity=1))


def test_a_count_costs_no_quality(shared_data):
    root = shared_data / "bsds500"
    losses = []
    for item in read_segmented_images(root / "images/train", root / "groundTruth/train")[:6]:
        image, truth = item.read()
        papers = quality(fh_stack(image, [1], sigma=1, scales=90, min_sizes=30)[0], truth)
        losses.append(papers.osq - quality(fh_stack(image, [papers.count])[0], truth).osq)
    assert np.mean(losses) < 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: felzenszwalb(PHOTO * 1.0), r"\[0, 1\]"),
        (lambda: felzenszwalb(PHOTO * np.nan), "nan"),
        (lambda: felzenszwalb(PHOTO.transpose(2, 0, 1)), r"\(3, 150, 200\)"),
        (lambda: felzenszwalb(PHOTO, channel_axis=None), "channel_axis"),
        (lambda: felzenszwalb(PHOTO, scale=np.nan), "scale"),
        (lambda: felzenszwalb(PHOTO, sigma=-1), "sigma"),
        (lambda: felzenszwalb_stack(PHOTO, [], []), "scales"),
        (lambda: felzenszwalb_stack(PHOTO, [1, 2], [3]), "min_sizes"),
        (lambda: felzenszwalb_graph(np.ones((3, 4, 4)), 1), r"\(3, 4, 4\)"),
        (lambda: felzenszwalb_graph(-np.ones((2, 4, 4)), 1), "not negative"),
        (lambda: felzenszwalb_graph(np.full((2, 4, 4), np.nan), 1), "nan"),
        (lambda: fh_stack(PHOTO, [0]), "count"),
        (lambda: fh_stack(PHOTO, [2.5]), "count"),
        (lambda: fh_stack(PHOTO, [9], contrast=np.inf), "contrast"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_fh_imports_neither_torch_nor_mmdet(run_python):
    code = "import sys, sampfx.superpixels.fh; print({'torch', 'mmdet'} & set(sys.modules))"
    assert run_python("-c", code).strip() == "set()"
