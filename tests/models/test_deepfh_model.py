import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine import Config
from mmengine.runner import Runner, load_checkpoint
from mmengine.structures import InstanceData, PixelData
from PIL import Image
from skimage import data
from torchvision.models import resnet18

import sampfx.plugin  # noqa: F401
from sampfx.errors import InputError
from sampfx.io.weights import save_weights
from sampfx.models.detectors.deepfh import DeepFH, affinity_targets, mine_negatives
from sampfx.resources import mim_folder, weights_folder
from sampfx.superpixels.deepfh import SHIPPED_WEIGHTS, deepfh_affinities, deepfh_stack

CONFIGS = mim_folder() / "configs/deepfh"
SHIPPED = CONFIGS / "deepfh-tiny_7k_coco-subset-bsds.py"
SMALL = {"blocks": (1,), "width": 8, "channels": 8}


def build(path):
    return MODELS.build(Config.fromfile(path).model)


def with_labels(labels):
    return DetDataSample(gt_sem_seg=PixelData(sem_seg=torch.as_tensor(labels)[None]))


def box(height=40, width=50):
    labels = np.zeros((height, width), np.int32)
    labels[9:25, 12:30] = 1
    return labels


def test_targets_by_hand():
    positives, negatives = affinity_targets(torch.tensor([[[0, 0, 1], [0, -1, 1]]]))
    assert positives[0].nonzero().tolist() == [[0, 0, 1], [2, 0, 1]]
    assert negatives[0].nonzero().tolist() == [[0, 0, 0], [1, 0, 0], [1, 0, 2], [3, 0, 1]]


def test_mining_draws_up_to_three_negatives_for_each_positive_of_an_image():
    striped = np.indices((40, 50))[1] // 2
    positives, negatives = affinity_targets(torch.tensor(np.stack([box(), striped, 0 * striped])))
    kept = mine_negatives(positives, negatives, 3)
    assert kept.sum((1, 2, 3)).tolist() == [3 * positives[0].sum(), negatives[1].sum(), 0]
    assert not (kept & ~negatives).any()
    assert not torch.equal(kept, mine_negatives(positives, negatives, 3))


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("deepfh*.py")), ids=lambda path: path.stem)
def test_every_config_gives_each_weight_a_gradient(path):
    model = build(path)
    batch = {
        "inputs": [torch.randint(256, (3, 40, 50)), torch.randint(256, (3, 35, 64))],
        "data_samples": [with_labels(box()), with_labels(box(35, 64))],
    }
    model(**model.data_preprocessor(batch, True), mode="loss")["loss_affinity"].backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert model.network.encoder.conv1.weight.grad.any()


def test_instance_masks_and_crowds_give_the_loss_of_their_label_map():
    labels = box()
    labels[12:16, 14:20], labels[30:] = 2, -1
    sample = DetDataSample(
        gt_instances=InstanceData(masks=BitmapMasks(np.stack([labels == 2, labels > 0]), 40, 50)),
        ignored_instances=InstanceData(masks=BitmapMasks((labels < 0)[None], 40, 50)),
    )
    model = DeepFH(SMALL, train_cfg={"negatives_per_positive": None})
    image = torch.rand(1, 3, 40, 50)
    assert model.loss(image, [sample]) == model.loss(image, [with_labels(labels)])


def test_an_image_without_objects_gives_a_finite_loss():
    empty = DetDataSample(gt_instances=InstanceData(masks=BitmapMasks([], 40, 50)))
    loss = DeepFH(SMALL).loss(torch.rand(1, 3, 40, 50), [empty])["loss_affinity"]
    loss.backward()
    assert loss == 0
    with pytest.raises(InputError, match="instance masks"):
        DeepFH(SMALL).loss(torch.rand(1, 3, 40, 50), [DetDataSample()])


def test_the_encoder_starts_from_a_resnet(tmp_path):
    tensors = resnet18().state_dict()
    save_weights(tmp_path / "resnet.safetensors", tensors)
    source = {"repo": "a/b", "filename": "resnet.safetensors", "revision": "c", "folder": tmp_path}
    model = DeepFH(SMALL, pretrained=source)
    model.init_weights()
    assert torch.equal(model.network.encoder.conv1.weight, tensors["conv1.weight"])
    with pytest.raises(InputError, match=r"layer1\.2"):
        DeepFH({"blocks": (3,)}, pretrained=source).init_weights()


def test_shipped_weights_fit_their_config_and_predict_as_the_function_does():
    model = build(SHIPPED).eval()
    load_checkpoint(model, str(weights_folder() / SHIPPED_WEIGHTS))
    images = [data.coffee()[:90, 200:310], data.chelsea()[:120, 100:180]]
    samples = model.test_step(
        {
            "inputs": [torch.tensor(image).flip(2).permute(2, 0, 1) for image in images],
            "data_samples": [DetDataSample(metainfo={"img_shape": i.shape[:2]}) for i in images],
        }
    )
    for image, sample in zip(images, samples, strict=True):
        assert np.array_equal(sample.pred_superpixels, deepfh_stack(image, [500, 1000, 4000]))


@pytest.mark.parametrize("change", [{"distance": "euclidean"}, {"blocks": (1, 1)}])
def test_a_checkpoint_of_another_network_is_refused(change, tmp_path):
    save_weights(tmp_path / "other.safetensors", DeepFH(SMALL | change).state_dict())
    with pytest.raises(InputError, match="not of the DeepFH network"):
        load_checkpoint(DeepFH(SMALL), str(tmp_path / "other.safetensors"))


@pytest.mark.skipif(torch.__version__ < "2.6", reason="needs torch 2.6")
def test_training_teaches_which_edges_count(tmp_path, monkeypatch):
    # Red boxes are objects. Blue boxes have the same contrast, and are not.
    image = np.full((64, 64, 3), 60, np.uint8)
    image[9:25, 12:30, 0] = image[39:55, 30:48, 2] = 220
    for split in ("train", "test"):
        for folder, pixels in [("images", image), ("groundTruth", box(64, 64).astype(np.uint8))]:
            (tmp_path / folder / split).mkdir(parents=True)
            Image.fromarray(pixels).save(tmp_path / folder / split / "boxes.png")
    monkeypatch.setenv("SAMPFX_BSDS_ROOT", str(tmp_path))
    config = Config.fromfile(CONFIGS / "deepfh_20k_bsds.py")
    config.update(work_dir=str(tmp_path), randomness={"seed": 0})
    config.model.update(network=SMALL, test_cfg={"counts": [3]})
    config.train_dataloader.num_workers = 0
    config.train_dataloader.dataset.pipeline[1].update(size=64, ratio_range=(1, 1))
    config.train_cfg.max_iters = 100
    config.test_evaluator.counts = [3]
    config.default_hooks.split_check.enable = False
    runner = Runner.from_cfg(config)
    runner.train()
    assert runner.test()["superpixels/UE@3"] < 0.01
    to_the_right = deepfh_affinities(image, tmp_path / "iter_100.pth")[0]
    assert to_the_right[9:25, 29].mean() > 3 * to_the_right[39:55, 47].mean()
