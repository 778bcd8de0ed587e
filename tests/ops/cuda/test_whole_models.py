"""The detectors on a GPU against themselves on the CPU, and every kernel that they launch as PTX.

Without a GPU, `PretendGpu` stands in for one.
"""

import pickle
from contextlib import nullcontext
from importlib import import_module

import numpy as np
import pytest
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, DefaultScope
from mmengine.dataset import pseudo_collate
from numba import typeof
from sampfx.structures.device_masks import masks_for
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_map

import sampfx.plugin  # noqa: F401
from sampfx.ops import cuda

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
KERNEL_MODULES = [f"sampfx.ops.cuda.{name}" for name in ("masks", "pooling", "windows")]
MODELS_AND_CHANGES = {
    "sampfx": {"neck.widths": [2, 8], "window_head.second_looks": 1},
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


class PretendGpu(TorchFunctionMode):
    """Computes on the CPU, but tracks which tensors a GPU would hold, and refuses what it would."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.device:
            return function(*args, **(kwargs or {}))
        name, leaves = function.__name__, tree_flatten((args, kwargs))[0]
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        held = [getattr(tensor, "on_gpu", False) for tensor in tensors]
        named = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        if function == Tensor.device.__get__:
            return GPU if held[0] else CPU
        assert not (name in ("numpy", "__array__") and held[0]), "numpy cannot read a GPU's tensor"
        if name in ("__getitem__", "__setitem__"):
            assert held[0] or not any(held), "a CPU tensor has a GPU's index or value"
        elif any(held) and name not in ("to", "new_tensor", "copy_"):
            assert all(h or not t.ndim for h, t in zip(held, tensors, strict=True)), name
        args, kwargs = tree_map(lambda v: CPU if type(v) is torch.device else v, (args, kwargs))
        result = function(*args, **(kwargs or {}))
        on_gpu = named[0].type == "cuda" if named else any(held) and name != "cpu"
        if tensors and result is tensors[0] and on_gpu != held[0]:
            result = result.clone()
        for leaf in tree_flatten(result)[0]:
            if isinstance(leaf, Tensor):
                leaf.on_gpu = on_gpu
        return result


@pytest.fixture(scope="module")
def launched():
    return set()


@pytest.fixture
def gpu(device, launched, monkeypatch):
    """A context in which `GPU` can be used. It notes the argument types of every launch."""
    from sampfx.ops.cuda.launch import launch

    def noting(kernel, count, where, *args):
        tensors = [item for item in args if isinstance(item, Tensor)]
        assert all(tensor.device == where and tensor.is_contiguous() for tensor in tensors)
        with torch._C.DisableTorchFunction():
            arrays = [a.detach().cpu().numpy() if isinstance(a, Tensor) else a for a in args]
            types = tuple(map(typeof, [count, *arrays]))
            launched.add((kernel.py_func.__module__, kernel.py_func.__name__, types))
            launch(kernel, count, where if device.type == "cuda" else CPU, *args)

    for module in KERNEL_MODULES:
        monkeypatch.setattr(import_module(module), "launch", noting)
    if device.type == "cuda":
        return lambda: torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    monkeypatch.setattr("sampfx.models.superpixel_generator.side_stream", lambda _: None)
    monkeypatch.setattr("sampfx.models.detectors.attention_mask.fast_dtype", lambda _: None)
    monkeypatch.setattr(torch.cuda, "stream", lambda _: nullcontext())
    # A mode holds for one thread, and knows a device only as a `torch.device`.
    monkeypatch.setattr("sampfx.ops.threads.thread_count", lambda: 1)
    graphs = import_module("sampfx.ops.cuda.pixel_graph")
    sort = graphs.blended_graph
    monkeypatch.setattr(graphs, "blended_graph", lambda *a: sort(*a[:-1], torch.device(a[-1])))
    return PretendGpu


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


def move(model):
    if torch.cuda.is_available():
        return model.to(GPU)
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.on_gpu = True
    model.data_preprocessor._device = GPU
    return model


@pytest.mark.parametrize("name", MODELS_AND_CHANGES)
@pytest.mark.parametrize("extra", [False, True])
def test_a_gpu_predicts_what_the_cpu_does(repo_root, gpu, monkeypatch, name, extra):
    monkeypatch.setattr(cuda, "has_kernels", lambda device: extra and device.type == "cuda")
    model, batch = build(repo_root, name, (20, 24))
    with torch.no_grad():
        if name == "sampfx":
            model.window_head.to_rough.bias += 1  # or most masks are empty
        expected = model.eval().test_step(batch)[0].pred_instances
        with gpu():
            found = move(model).test_step(batch)[0].pred_instances
            assert found.bboxes.device == found.scores.device == GPU
            scores, rles = found.scores.cpu(), found.masks.compact.to_rles()

    assert len(expected) > 1
    torch.testing.assert_close(scores, expected.scores, atol=1e-4, rtol=0)
    assert rles == expected.masks.compact.to_rles()


@pytest.mark.parametrize("name", MODELS_AND_CHANGES)
def test_a_gpu_without_the_extra_trains(repo_root, gpu, monkeypatch, name):
    monkeypatch.setattr(cuda, "has_kernels", lambda _: False)
    model, batch = build(repo_root, name, (64, 64))
    with gpu():
        losses = move(model)(**model.data_preprocessor(batch, True), mode="loss")
        model.parse_losses(losses)[0].backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_every_kernel_compiles_for_sm_80_and_sm_90(
    repo_root, gpu, launched, monkeypatch, run_python, tmp_path
):
    pytest.importorskip("numba_cuda", reason="needs the extra sampfx[cuda]")
    monkeypatch.setattr(cuda, "has_kernels", lambda device: device.type == "cuda")
    model, batch = build(repo_root, "superpixel-attentionmask", (12, 12))
    with torch.no_grad(), gpu():
        masks = move(model).eval().test_step(batch)[0].pred_instances.masks.compact
        masks_for(GPU, masks[[0, 0]].packed, 12, 12).to_rles()
    (tmp_path / "launched").write_bytes(pickle.dumps(launched))

    done = run_python("-c", COMPILE, tmp_path / "launched", env={"NUMBA_ENABLE_CUDASIM": "0"})

    sources = "".join(path.read_text() for path in repo_root.glob("sampfx/ops/cuda/*.py"))
    assert len(set(done.split())) == sources.count("@cuda.jit(cache=True)")
