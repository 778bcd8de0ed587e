import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule

from sampfx.datasets.superpixel_maps import SuperpixelGenerator
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.serving.fingerprint import model_fingerprint
from sampfx.runs.fingerprints import superpixel_fingerprint


def test_a_frozen_backbones_weights_count_though_no_checkpoint_holds_them():
    @MODELS.register_module(force=True)
    class Drawn(BaseModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.rand(3))

    def fingerprint(seed, **options):
        torch.manual_seed(seed)
        return model_fingerprint(torch.nn.Sequential(FrozenBackbone({"type": "Drawn"}, **options)))

    assert fingerprint(0) == fingerprint(0) != fingerprint(1)
    assert fingerprint(0) != fingerprint(0, mixed_precision=False)


def test_what_is_only_drawn_for_a_training_does_not_count():
    def fingerprint(variance):
        model = torch.nn.BatchNorm1d(3)
        model.running_var.fill_(variance)
        model.register_buffer("first_marks", torch.rand(3), persistent=False)
        return model_fingerprint(model)

    assert fingerprint(1) == fingerprint(1) != fingerprint(2)


def test_the_superpixels_weights_count_by_their_content(tmp_path):
    model, weights = torch.nn.Module(), tmp_path / "deepfh.safetensors"
    model.superpixels = SuperpixelGenerator("deepfh", [100], weights=str(weights))
    found = []
    for content in (b"a", b"b", b"a"):
        weights.write_bytes(content)
        found.append(model_fingerprint(model))
    assert found[0] == found[2] != found[1]


def test_stored_maps_count_for_each_level(tmp_path):
    def fingerprint():
        return superpixel_fingerprint("folder", [5, 9], {"folder": tmp_path / "{count}"})

    (tmp_path / "9").mkdir()
    (tmp_path / "9/a.png").write_bytes(b"a")
    before = fingerprint()
    (tmp_path / "9/a.png").write_bytes(b"bb")
    assert fingerprint() != before
