"""What would keep a GPU idle under the default model: waits, traffic and many small operations."""

from collections import Counter

import numpy as np
import pytest
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from skimage import data
from torch.utils._python_dispatch import TorchDispatchMode

import sampfx
from sampfx.apis.shipped_models import DEFAULT_MODEL, find_model
from sampfx.models.serving.viewer import steps_for_arrays
from sampfx.models.wrappers.trained_model import read_tensors

from .stand_in import GPU, PretendGpu


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view
        return function(*args, **(kwargs or {}))


@pytest.fixture(autouse=True)
def mmdet_scope():
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield


def default_model():
    path, weights = find_model(DEFAULT_MODEL)
    config = Config.fromfile(path)
    config.model.backbone.cache_dir = None
    model = MODELS.build(config.model)
    model.load_state_dict(read_tensors(weights))
    return model, config


def test_the_stand_in_counts_each_kind_of_wait():
    with PretendGpu() as gpu:
        values = torch.ones(10).to(GPU)
        doubled = (2 * values)[values.argsort()][:4]
        assert gpu.counts == Counter(waits=1, bytes=40)
        doubled.cpu(), values.sum().item(), values[values > 0], values[[0, 1]], values.nonzero()
    assert gpu.counts == Counter(waits=6, bytes=56)


def test_a_photograph_needs_at_most_12_waits_and_30_mb(pretend):
    model, config = default_model()
    pipeline = Compose(steps_for_arrays(config.test_pipeline))
    photo = np.ascontiguousarray(data.stereo_motorcycle()[0][:480, :640, ::-1])
    with pretend(model.eval()) as gpu:
        batch = model.data_preprocessor(pseudo_collate([pipeline({"img": photo})]))
        (finish,) = model.start(batch["inputs"], batch["data_samples"])
        network = gpu.counts.copy()

        assert len(finish().best((480, 640), 1000)) > 900

    assert gpu.counts == network and network["waits"] <= 12 and network["bytes"] <= 30e6


def test_closer_views_run_as_one_batch_and_find_what_a_cpu_does(pretend):
    proposer, batches = sampfx.Proposer("sampfx-fast", top=300, device="cpu"), []
    proposer.model.mixed_precision = proposer.model.backbone.mixed_precision = False
    coins = np.tile(data.coins()[::2, ::2], (2, 7))
    expected = proposer(coins).objects()
    proposer.model.neck.register_forward_hook(lambda *call: batches.append(call[2].batch))
    with pretend(proposer.model):
        found = proposer(coins).objects()
    assert batches[0] == 1 and max(batches) > 1
    assert len(found) > 100 and np.median(found.compact.iou(expected.compact).max(1)) > 0.98


def test_a_step_on_eight_images_issues_at_most_three_times_the_operations_of_one(pretend):
    model, config = default_model()
    pipeline = [*config.train_pipeline[:2], config.train_pipeline[-1]]
    shapes = {"type": "ShapesDataset", "size": (128, 160), "object_sizes": (16, 128), "length": 8}
    images, counts = DATASETS.build({**shapes, "objects": (4, 4), "pipeline": pipeline}), []
    np.random.seed(0)
    for size in (1, 8):
        batch = pseudo_collate([images[n] for n in range(size)])
        with pretend(model), Operations() as operations:
            losses = model(**model.data_preprocessor(batch, True), mode="loss")
            model.parse_losses(losses)[0].backward()
        model.zero_grad()
        counts.append(operations.count)
    print(counts)
    assert counts[0] < counts[1] <= 3 * counts[0]
