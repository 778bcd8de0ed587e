import numpy as np
import pytest
from mmcv.transforms import Compose
from mmdet.datasets.transforms import RandomCrop, RandomFlip, Resize, Rotate
from mmdet.registry import TASK_UTILS
from mmengine import Config

from sampfx.datasets.superpixel_maps import SuperpixelGenerator
from sampfx.errors import InputError
from sampfx.io.images.label_maps import write_label_map
from sampfx.structures.masks import CompactMasks

LABELS = np.arange(12).reshape(3, 4).repeat([4, 10, 16], 0).repeat([4, 8, 12, 16], 1)
ENLARGE = Resize(scale=(80, 60), keep_ratio=True, interpolation="nearest")


def through(transforms, folder):
    write_label_map(LABELS, folder / "a.png")
    image = np.dstack([LABELS * 20] * 3).astype(np.uint8)
    start = {"img": image, "img_path": "a.jpg", "ori_shape": (30, 40), "img_shape": (30, 40)}
    return SuperpixelGenerator("folder", [12], folder=folder), Compose(transforms)(start)


def test_builds_from_a_config_field():
    field = {"method": "etps", "counts": [20, 5], "compactness": [4, 8]}
    generator = TASK_UTILS.build({"type": "SuperpixelGenerator", **field})
    maps = generator(np.zeros((30, 40, 3), np.uint8), {})
    assert (maps.shape, maps.dtype) == ((2, 30, 40), np.int32)
    assert maps.max(axis=(1, 2)).tolist() == [19, 4]
    with pytest.raises(InputError, match="no parameter scale"):
        SuperpixelGenerator("etps", [20], scale=3)


@pytest.mark.parametrize("direction", ["horizontal", "vertical", "diagonal"])
@pytest.mark.parametrize("reduction", [1, 2])
def test_stored_maps_follow_flip_and_resize(tmp_path, direction, reduction):
    generator, results = through([ENLARGE, RandomFlip(prob=1.0, direction=direction)], tmp_path)
    image = results["img"][::reduction, ::reduction]
    (labels,) = generator(image, results)
    assert len(set(zip(labels.flat, image[..., 0].flat, strict=True))) == 12


@pytest.mark.parametrize(
    ("transforms", "with_matrix"),
    [
        ([ENLARGE, RandomCrop((40, 30), allow_negative_crop=True)], False),
        ([RandomCrop((20, 15), allow_negative_crop=True), ENLARGE], False),
        ([Rotate(level=10)], True),
        ([RandomFlip(prob=1.0), RandomFlip(prob=1.0)], True),
    ],
)
def test_stored_maps_refuse_other_geometry(tmp_path, transforms, with_matrix):
    generator, results = through(transforms, tmp_path)
    if not with_matrix:
        del results["homography_matrix"]
    with pytest.raises(InputError, match="cropped"):
        generator(results["img"], results)


def test_stored_map_of_another_shape_is_refused(tmp_path):
    generator, results = through([], tmp_path)
    write_label_map(LABELS.T, tmp_path / "a.png")
    with pytest.raises(InputError, match="does not scale"):
        generator(results["img"], results)


def test_true_edges_come_from_the_masks():
    masks = np.zeros((1, 120, 240), bool)
    masks[0, 30:90, 30:90] = True
    generator = SuperpixelGenerator("ea-etps", [100], edges="truth", coarsest=0.2)
    image = np.zeros((60, 120, 3), np.uint8)
    (labels,) = generator(image, {"gt_masks": CompactMasks.from_dense(masks)})
    assert len(np.unique(labels[:, :60])) > 3 * len(np.unique(labels[:, 60:]))
    with pytest.raises(InputError, match="ground truth"):
        generator(image, {})


@pytest.mark.parametrize("method", ["deepfh", "ea-etps"])
def test_refined_configs_give_eight_maps_of_their_method(repo_root, method):
    name = f"superpixel-attentionmask_r34_{method}_15e_lvis.py"
    field = Config.fromfile(repo_root / "configs/superpixel_attentionmask" / name).model.superpixels
    assert field.method == method
    image = np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)
    assert (SuperpixelGenerator(**field)(image, {}).max(axis=(1, 2)) + 1).tolist() == field.counts


@pytest.mark.parametrize(
    "name", ["fh_15e_coco", "fh_15e_lvis", "deepfh_15e_lvis", "ea-etps_15e_lvis"]
)
def test_refined_configs_make_their_superpixels_in_the_workers(repo_root, name):
    folder = repo_root / "configs/superpixel_attentionmask"
    config = Config.fromfile(folder / f"superpixel-attentionmask_r34_{name}.py")
    last = config.train_dataloader.dataset.pipeline[-1]
    assert last == {"type": "AddSuperpixels", **config.model.superpixels}
