import json
import os

import huggingface_hub.constants
import pytest
import safetensors.torch
import torch

from sampfx.errors import InputError
from sampfx.io.weights import fetch_hub_file, read_weights, save_weights

REVISION = "a" * 40
META = {"dataset_meta": {"classes": ("object",), "palette": [(1, 2, 3)]}, "cfg": "a = 1\n"}


@pytest.fixture
def state():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(32, 32, 3), torch.nn.BatchNorm2d(32))
    model[1].running_var[0] = 1e6
    return model.to(memory_format=torch.channels_last).state_dict()


def error_of(call, *arguments):
    with pytest.raises(InputError) as caught:
        call(*arguments)
    (line,) = str(caught.value).splitlines()
    return line


def test_tensors_and_meta_come_back(tmp_path, state):
    state["tied"] = state["0.weight"]
    save_weights(tmp_path / "new" / "w.safetensors", state, META)
    checkpoint = read_weights(tmp_path / "new" / "w.safetensors")
    assert checkpoint["meta"] == META
    torch.testing.assert_close(checkpoint["state_dict"], state, rtol=0, atol=0)


def test_float16_halves_the_file_and_spares_variances(tmp_path, state):
    full, half = tmp_path / "full.safetensors", tmp_path / "half.safetensors"
    save_weights(full, state)
    save_weights(half, state, float16=True)
    assert half.stat().st_size < 0.55 * full.stat().st_size
    torch.testing.assert_close(read_weights(half)["state_dict"], state, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("value", [float("nan"), 1e6])
def test_weights_that_are_not_finite_leave_the_old_file(tmp_path, state, value):
    path = tmp_path / "w.safetensors"
    save_weights(path, state)
    before = path.read_bytes()
    state["0.weight"][0] = value
    assert "0.weight" in error_of(save_weights, path, state, None, True)
    assert path.read_bytes() == before


def test_a_full_disk_leaves_the_old_file(tmp_path, state, monkeypatch):
    def refuse(descriptor):
        raise OSError("No space left on device")

    path = tmp_path / "w.safetensors"
    save_weights(path, state, META)
    monkeypatch.setattr("os.fsync", refuse)
    with pytest.raises(OSError):
        save_weights(path, state)
    assert list(tmp_path.iterdir()) == [path]
    assert read_weights(path)["meta"] == META


def test_a_name_that_could_not_be_read_back_is_refused(tmp_path, state):
    assert ".safetensors" in error_of(save_weights, tmp_path / "w.pth", state)


@pytest.mark.parametrize(
    ("name", "save"), [("w.safetensors", safetensors.torch.save_file), ("w.pth", torch.save)]
)
def test_bare_tensors_from_elsewhere_are_a_checkpoint(tmp_path, name, save):
    save({"bias": torch.ones(2)}, tmp_path / name)
    checkpoint = read_weights(tmp_path / name)
    assert checkpoint["meta"] == {}
    assert checkpoint["state_dict"]["bias"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("header", "text"), [(json.dumps({"version": 9}), "version 9"), ("[", "not a safetensors")]
)
def test_a_header_that_we_cannot_read_is_refused(tmp_path, header, text):
    safetensors.torch.save_file(
        {"a": torch.ones(1)}, tmp_path / "w.safetensors", {"sampfx": header}
    )
    assert text in error_of(read_weights, tmp_path / "w.safetensors")


@pytest.mark.parametrize("name", ["w.safetensors", "w.pth"])
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "text"])
def test_a_damaged_file_is_named(tmp_path, state, name, damage):
    path = tmp_path / name
    torch.save(state, path) if name == "w.pth" else save_weights(path, state)
    contents = {"empty": b"", "truncated": path.read_bytes()[:-999], "text": b"<html>404</html>"}
    path.unlink() if damage == "missing" else path.write_bytes(contents[damage])
    assert str(path) in error_of(read_weights, path)


@pytest.mark.parametrize("content", [[1, 2], {"model": {"a": torch.ones(1)}}, {"state_dict": 3}])
def test_a_file_without_a_state_dict_is_named(tmp_path, content):
    torch.save(content, tmp_path / "w.pth")
    assert "w.pth holds" in error_of(read_weights, tmp_path / "w.pth")


@pytest.mark.parametrize("zipped", [True, False])
def test_pickled_code_is_refused_and_not_run(tmp_path, state, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    content = {"state_dict": state, "meta": MakesAFolder()}
    torch.save(content, tmp_path / "w.pth", _use_new_zipfile_serialization=zipped)
    assert "w.pth is refused" in error_of(read_weights, tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """An empty hub cache and no network. Lists the downloads that were tried."""
    tried = []

    def download(repo, filename, revision):
        tried.append((repo, filename, revision))
        raise ConnectionError("no network")

    monkeypatch.delenv("SAMPFX_HUB_DIR", raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return tried


def touch(path):
    path.parent.mkdir(parents=True)
    path.touch()
    return path


def test_a_cached_file_needs_no_network_but_the_same_revision(tmp_path, downloads):
    path = touch(tmp_path / "cache/models--owner--net/snapshots" / REVISION / "w.bin")
    assert fetch_hub_file("owner/net", "w.bin", REVISION) == path
    assert downloads == []
    error_of(fetch_hub_file, "owner/net", "w.bin", "b" * 40)
    assert downloads == [("owner/net", "w.bin", "b" * 40)]


def test_without_network_the_error_says_which_file_to_put_where(tmp_path, downloads, monkeypatch):
    message = error_of(fetch_hub_file, "owner/net", "w.bin", REVISION)
    assert f"https://huggingface.co/owner/net/resolve/{REVISION}/w.bin" in message
    assert "DIR/owner/net/w.bin and set SAMPFX_HUB_DIR=DIR" in message

    monkeypatch.setenv("SAMPFX_HUB_DIR", str(tmp_path))
    path = tmp_path / "owner/net/w.bin"
    assert str(path) in error_of(fetch_hub_file, "owner/net", "w.bin", REVISION)
    assert touch(path) == fetch_hub_file("owner/net", "w.bin", REVISION)


def test_a_named_folder_is_the_only_place_searched(tmp_path, downloads):
    path = tmp_path / "net" / "w.bin"
    assert str(path) in error_of(fetch_hub_file, "owner/net", "w.bin", REVISION, path.parent)
    assert touch(path) == fetch_hub_file("owner/net", "w.bin", REVISION, path.parent)
    assert downloads == []
