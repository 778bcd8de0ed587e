"""The detectors under a stand-in for a GPU against themselves on the CPU, and the kernel as PTX."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, DefaultScope
from mmengine.dataset import pseudo_collate
from numba import typeof
from torch import Tensor

import sampfx.plugin  # noqa: F401
from sampfx.ops import cuda

from .stand_in import CPU

MODELS_AND_CHANGES = {
    "sampfx": {
        "neck.widths": [2, 8],
        "window_head.second_looks": 1,
        "window_head.kinds": True,
        "outline_head.min_side": 8,
        "test_cfg.alternatives": 1,
    },
    "superpixel-attentionmask": {
        "refinement_head.channels": 2,
        "refinement_head.bilateral": (0, 1, 0.08),
    },
}
COMPILE = """
import importlib, pickle, sys
from types import SimpleNamespace
from numba import cuda
# The functions that a kernel calls are typed for the current device. PTX is made of the whole.
cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(8, 0))
for module, name, types in pickle.load(open(sys.argv[1], "rb")):
    kernel = getattr(importlib.import_module(module), name).py_func
    for major in (8, 9):
        ptx = cuda.compile_ptx(kernel, types, cc=(major, 0))[0]
        assert f".target sm_{major}0" in ptx and ".entry" in ptx
    print(name)
"""


@pytest.fixture
def launched(device, monkeypatch):
    """Send a GPU's pooling to the kernel, and note the argument types of every launch."""
    from sampfx.ops.cuda import pooling

    found, launch = set(), pooling.launch

    def noting(kernel, count, where, *args):
        tensors = [item for item in args if isinstance(item, Tensor)]
        assert all(tensor.device == where and tensor.is_contiguous() for tensor in tensors)
        with torch._C.DisableTorchFunction():
            arrays = [a.detach().numpy() if isinstance(a, Tensor) else a for a in args]
            types = tuple(map(typeof, [count, *arrays]))
            found.add((kernel.py_func.__module__, kernel.py_func.__name__, types))
            launch(kernel, count, CPU, *args)

    if device != CPU:
        pytest.skip("needs numba's simulator; `make gpu-check` compares on a real GPU")
    monkeypatch.setattr(pooling, "launch", noting)
    monkeypatch.setattr(cuda, "has_kernels", lambda where: where.type == "cuda")
    return found


def build(root, name, size):
    config = Config.fromfile(root / f"configs/quick/{name}_shapes.py")
    changes = {"test_cfg.windows": 5, "test_cfg.max_per_img": 4, **MODELS_AND_CHANGES[name]}
    changes["test_cfg.refined_nms"] = {"iou_threshold": 1.0}  # untrained masks are all alike
    config.merge_from_dict({f"model.{key}": value for key, value in changes.items()})
    dataset = {**config.train_dataloader.dataset, "size": size, "object_sizes": (10, min(size))}
    torch.manual_seed(0)
    np.random.seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        return MODELS.build(config.model), pseudo_collate([DATASETS.build(dataset)[0]])


@pytest.mark.parametrize("name", MODELS_AND_CHANGES)
@pytest.mark.parametrize("extra", [False, True])
def test_a_gpu_predicts_what_the_cpu_does(repo_root, pretend, request, name, extra):
    launched = request.getfixturevalue("launched") if extra else ()
    model, batch = build(repo_root, name, (20, 24))
    with torch.no_grad():
        if name == "sampfx":
            model.window_head.to_rough.bias += 1  # or most masks are empty
            model.soam_head.quality.weight.normal_(std=0.1)  # or all windows tie
        expected = model.eval().test_step(batch)[0].pred_instances
        with pretend(model):
            found = model.test_step(batch)[0].pred_instances
            assert found.bboxes.device == found.scores.device == CPU

    assert len(expected) > 1 and bool(launched) == extra
    torch.testing.assert_close(found.scores, expected.scores, atol=1e-4, rtol=0)
    assert found.masks.compact.to_rles() == expected.masks.compact.to_rles()


@pytest.mark.parametrize("name", MODELS_AND_CHANGES)
def test_a_gpu_without_the_extra_takes_the_gradient_that_the_cpu_does(repo_root, pretend, name):
    def gradients(place):
        model, batch = build(repo_root, name, (64, 64))
        with place(model):
            losses = model(**model.data_preprocessor(batch, True), mode="loss")
            model.parse_losses(losses)[0].backward()
        return {name: weight.grad for name, weight in model.named_parameters()}

    expected = gradients(lambda _: nullcontext())
    torch.testing.assert_close(gradients(pretend), expected, atol=1e-3, rtol=1e-2)


def test_every_kernel_compiles_for_sm_80_and_sm_90(
    repo_root, pretend, launched, run_python, tmp_path
):
    pytest.importorskip("numba_cuda", reason="needs the extra sampfx[cuda]")
    model, batch = build(repo_root, "superpixel-attentionmask", (12, 12))
    with pretend(model):
        model.eval().test_step(batch)
    (tmp_path / "launched").write_bytes(pickle.dumps(launched))

    done = run_python("-c", COMPILE, tmp_path / "launched", env={"NUMBA_ENABLE_CUDASIM": "0"})

    sources = "".join(path.read_text() for path in repo_root.glob("sampfx/ops/cuda/*.py"))
    assert len(set(done.split())) == sources.count("@cuda.jit(cache=True)")
