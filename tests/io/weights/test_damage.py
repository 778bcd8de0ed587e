"""Weights that a copy or a download has left incomplete, as a model and as a backbone."""

import pytest
import safetensors.torch
import torch
from mmdet.models import ResNet

import sampfx
import sampfx.plugin
from sampfx.errors import InputError
from sampfx.io.weights import read_weights, save_weights
from sampfx.models.backbones.sam2 import SAM2Encoder
from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.resources import weights_folder

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)
DAMAGES = {
    "zeros": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "zeros at the end": lambda content: content[:-700].ljust(len(content), b"\0"),
    "truncated": lambda content: content[: len(content) // 2],
    "pointer": lambda content: POINTER,
}
WRITERS = {
    "ours.safetensors": save_weights,
    "bare.safetensors": lambda path, tensors: safetensors.torch.save_file(tensors, path),
    "pickle.pth": lambda path, tensors: torch.save(tensors, path),
}
damages = pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)


def written(path, writer, damage=bytes):
    writer(path, {name: torch.rand(40, 40) + 1 for name in "abc"})
    path.write_bytes(damage(path.read_bytes()))
    return path


@damages
@pytest.mark.parametrize("name", WRITERS)
def test_a_checkpoint_is_named_by_our_reader_and_by_mmengines(tmp_path, name, damage):
    path = written(tmp_path / name, WRITERS[name], damage)
    with pytest.raises(InputError, match=name):
        read_weights(path)
    init_cfg = {"type": "Pretrained", "checkpoint": str(path)}
    with pytest.raises(InputError, match=name):
        ResNet(18, base_channels=4, num_stages=4, init_cfg=init_cfg).init_weights()


@damages
def test_a_copy_of_a_shipped_model_is_named(tmp_path, damage):
    path = tmp_path / "copy.safetensors"
    path.write_bytes(damage((weights_folder() / "sampfx-fast.safetensors").read_bytes()))
    with pytest.raises(InputError, match="copy.safetensors"):
        sampfx.Proposer(path)


@pytest.mark.parametrize("damage", [*DAMAGES.values(), bytes], ids=[*DAMAGES, "another model"])
def test_sams_file_is_named(tmp_path, damage):
    written(tmp_path / "model.safetensors", WRITERS["bare.safetensors"], damage)
    with torch.device("meta"):
        encoder = SAM2Encoder("", "", str(tmp_path), blocks=6)
    with pytest.raises(InputError, match="model.safetensors"):
        encoder.init_weights()
    if damage is not bytes:
        with pytest.raises(InputError, match="model.safetensors"):
            Decoder("", "", torch.device("cpu"), str(tmp_path))


def test_one_changed_bit_of_our_own_file_is_noticed(tmp_path):
    def flip(content):
        return content[:-9000] + bytes([content[-9000] ^ 1]) + content[-8999:]

    with pytest.raises(InputError, match="damaged"):
        read_weights(written(tmp_path / "w.safetensors", save_weights, flip))


@pytest.mark.parametrize("name", WRITERS)
def test_tensors_that_are_zero_by_design_are_no_damage(tmp_path, name):
    tensors = {"a": torch.ones(40, 40), "b": torch.zeros(40, 40), "c": torch.zeros(400)}
    WRITERS[name](tmp_path / name, tensors)
    torch.testing.assert_close(read_weights(tmp_path / name)["state_dict"], tensors)
