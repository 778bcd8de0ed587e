import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.model import BaseModule
from safetensors.torch import save_file

from sampfx.models.backbones.frozen import FrozenBackbone


class Counting(BaseModule):
    def __init__(self, gain=1.0):
        super().__init__()
        self.gain, self.calls = gain, 0
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def init_weights(self):
        torch.nn.init.constant_(self.weight, self.gain)

    def forward(self, images):
        self.calls += 1
        return images * self.weight, images[:, :, ::2, ::2]


@pytest.fixture
def frozen(tmp_path):
    return lambda gain=1.0, **options: FrozenBackbone(
        {"type": Counting, "gain": gain}, cache_dir=tmp_path, **options
    )


IMAGES = torch.arange(2 * 3 * 4 * 6).view(2, 1, 3, 4, 6) / 7


def test_it_is_loaded_at_once_and_hidden_from_checkpoints_and_optimisers(frozen):
    backbone = frozen(2.0, mixed_precision=False).eval()
    assert torch.equal(backbone(IMAGES[0])[0], 2 * IMAGES[0])
    assert not backbone.state_dict() and not list(backbone.parameters())
    assert backbone.to("meta").network.weight.is_meta


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_a_later_run_reads_exactly_what_the_first_computed(frozen, mixed_precision):
    first, second = (frozen(mixed_precision=mixed_precision) for _ in range(2))
    computed = [first(image) for image in IMAGES]
    torch.testing.assert_close([second(image) for image in IMAGES], computed, atol=0, rtol=0)
    assert (first.network.calls, second.network.calls) == (2, 0)


def test_a_detector_without_autocast_gets_maps_of_its_own_type(frozen, monkeypatch):
    monkeypatch.setattr("sampfx.models.backbones.frozen.fast_dtype", lambda _: torch.bfloat16)
    backbone = frozen().eval()
    assert backbone.forward_mixed(IMAGES[0])[0].dtype == torch.bfloat16
    assert backbone(IMAGES[0])[0].dtype == torch.float32


def test_other_weights_do_not_share_the_cache(frozen):
    assert torch.equal(2 * frozen(1.0)(IMAGES[0])[0], frozen(2.0)(IMAGES[0])[0])


def test_testing_writes_nothing(frozen, tmp_path):
    frozen().eval()(IMAGES[0])
    assert not list(tmp_path.iterdir())


def test_a_damaged_file_is_computed_again(frozen, tmp_path):
    backbone = frozen()
    expected = backbone(IMAGES[0])
    (file,) = tmp_path.rglob("*.safetensors")
    file.write_bytes(file.read_bytes()[:-9])
    torch.testing.assert_close(backbone(IMAGES[0]), expected)


def test_a_cache_that_cannot_be_written_does_not_stop_a_training(tmp_path):
    (tmp_path / "file").touch()
    backbone = FrozenBackbone({"type": Counting}, cache_dir=tmp_path / "file")
    assert torch.equal(backbone(IMAGES[0])[0].bfloat16(), IMAGES[0].bfloat16())


def test_the_cache_stops_at_its_limit(frozen, tmp_path):
    backbone = frozen(cache_limit_gib=250 / 2**30)
    for image in IMAGES:
        backbone(image)
    assert len(list(tmp_path.rglob("*.safetensors"))) == 1


@pytest.mark.parametrize("training", [False, True])
def test_each_image_of_a_batch_has_the_maps_that_it_has_alone(frozen, training):
    sizes, backbone = [(4, 6), (8, 2), (4, 6)], frozen(mixed_precision=False).train(training)
    images = torch.randn(3, 3, 8, 6).bfloat16().float()
    samples = [DetDataSample(metainfo={"pad_shape": size}) for size in sizes]

    maps = backbone.forward_samples(images, samples)

    assert backbone.network.calls == 2  # once for each size
    for n, (height, width) in enumerate(sizes):
        for found, alone in zip(maps, backbone(images[n : n + 1, :, :height, :width]), strict=True):
            expected = torch.zeros_like(found[n])
            expected[:, : alone.shape[2], : alone.shape[3]] = alone[0]
            assert torch.equal(found[n], expected)
    assert backbone.network.calls == (2 if training else 5)


def test_only_the_images_that_the_cache_lacks_are_computed(frozen, tmp_path):
    backbone, seen = frozen(), []
    expected = [frozen(cache_limit_gib=0)(image)[0] for image in IMAGES]
    backbone(IMAGES[1])
    backbone.network.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))

    assert torch.equal(backbone(IMAGES[:, 0])[0], torch.cat(expected))
    assert seen == [1]


def test_it_reads_a_cache_of_version_0_1(tmp_path):
    """The names are those under which that version stored this image's maps."""
    MODELS.register_module(module=Counting, force=True)
    stored = torch.full((1, 4, 6, 3), 7.0).bfloat16()
    folder = tmp_path / "v1-c58ee31ec9fe6dd767d8740a11389fce"
    folder.mkdir()
    save_file({"0": stored}, folder / "8e9dbdf121d99ac6e152c8fd67afafa1.safetensors")
    backbone = FrozenBackbone({"type": "Counting"}, cache_dir=tmp_path)

    (found,) = backbone.forward_samples(IMAGES[0], [DetDataSample()])

    assert found.shape == (1, 3, 4, 6) and (found == 7).all()


def test_init_cfg_gives_the_backbone_its_weights():
    constant = {"type": "Constant", "layer": "Conv2d", "val": 3}
    resnet = {"type": "ResNet", "depth": 18, "base_channels": 4}
    assert (FrozenBackbone(resnet, init_cfg=constant).network.conv1.weight == 3).all()
