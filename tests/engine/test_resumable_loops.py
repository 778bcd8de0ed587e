"""A small model that draws from every random stream is trained whole, and in two parts."""

import errno
import random
import uuid

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook
from mmengine.model import BaseModel

import sampfx.plugin  # noqa: F401
from sampfx.engine.runner import SampfxRunner
from sampfx.errors import InputError
from sampfx.io.weights import READS_TRAINING_CHECKPOINTS, read_weights

pytestmark = pytest.mark.skipif(not READS_TRAINING_CHECKPOINTS, reason="needs torch 2.6")

LOADED = []


def noise():
    return random.random() + np.random.random() + torch.rand(16)


class Points(torch.utils.data.Dataset):
    metainfo = {}

    def __len__(self):
        return 7

    def __getitem__(self, index):
        LOADED.append(index)
        return {"points": index + noise()}


class Model(BaseModel):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 16)

    def forward(self, points, mode):
        assert self.training == (mode == "loss")
        output = self.layer(torch.stack(points) + noise())
        return {"loss": output.square().mean()} if mode == "loss" else [{}] * len(points)


class Flat(BaseMetric):
    default_prefix = "flat"

    def process(self, batch, samples):
        self.results += samples

    def compute_metrics(self, results):
        return {"score": 1.0}


class Interrupt(Hook):
    def __init__(self, step):
        self.step = step

    def before_train_iter(self, runner, **batch):
        if runner.iter == self.step:
            raise KeyboardInterrupt


def loader(sampler="DefaultSampler", **fields):
    return dict(batch_size=2, dataset=dict(type=Points), sampler=dict(type=sampler), **fields)


def checkpoints(interval=1, **fields):
    return dict(checkpoint=dict(type="CheckpointHook", interval=interval, **fields))


PLATEAU = dict(type="ReduceOnPlateauLR", monitor="flat/score", rule="greater", patience=1)
BY_STEP = dict(
    train_dataloader=loader("InfiniteSampler"),
    train_cfg=dict(type="ResumableIterLoop", max_iters=12, val_interval=5),
    param_scheduler=dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.1),
    default_hooks=checkpoints(by_epoch=False, interval=5),
)
BY_EPOCH = dict(
    train_dataloader=loader(),
    train_cfg=dict(type="ResumableEpochLoop", max_epochs=4),
    param_scheduler=PLATEAU,
    default_hooks=checkpoints(),
)
CASES = {
    "steps": BY_STEP,
    "steps over epochs": BY_STEP | dict(train_dataloader=loader()),
    "epochs": BY_EPOCH,
    "within an epoch": BY_EPOCH | dict(default_hooks=checkpoints(by_epoch=False, interval=5)),
    "saved again as the best": BY_EPOCH
    | dict(default_hooks=checkpoints(save_best="flat/score", rule="greater")),
}


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.setattr(SampfxRunner, "_log_env", lambda *arguments: None)  # which is slow
    monkeypatch.setattr(Config, "pretty_text", "")

    def train(name, case, stop=None, seed=3, filename=None, **fields):
        config = dict(
            model=dict(type=Model),
            default_scope="mmdet",
            optim_wrapper=dict(optimizer=dict(type="MuonAdamW", lr=0.1)),
            val_dataloader=loader(),
            val_cfg={},
            val_evaluator=dict(type=Flat),
            custom_hooks=[dict(type="EMAHook", momentum=0.3), dict(type=Interrupt, step=stop)],
            randomness=dict(seed=seed),
            work_dir=str(tmp_path / name),
            experiment_name=uuid.uuid4().hex,
            log_level="ERROR",
        )
        runner = SampfxRunner.from_cfg(Config(config | case | fields, "-", filename=filename))
        LOADED.clear()
        runner.train()
        return read_weights((tmp_path / name / "last_checkpoint").read_text())

    return train


def assert_same(ours, theirs):
    for part in ("state_dict", "ema_state_dict"):
        torch.testing.assert_close(ours[part], theirs[part], rtol=0, atol=0)
    states = (item["optimizer"]["state"] for item in (ours, theirs))
    torch.testing.assert_close(*states, rtol=0, atol=0)
    assert ours["optimizer"]["param_groups"] == theirs["optimizer"]["param_groups"]
    assert ours["param_schedulers"] == theirs["param_schedulers"]


@pytest.mark.parametrize("name", CASES)
def test_a_resumed_training_equals_an_uninterrupted_one(train, name):
    whole = train("whole", CASES[name])
    loaded = len(LOADED)
    with pytest.raises(KeyboardInterrupt):
        train("parts", CASES[name], stop=6)
    assert_same(train("parts", CASES[name], resume=True), whole)
    assert len(LOADED) <= loaded - 7  # what it skips, it does not load


@pytest.mark.parametrize("name", ["steps", "epochs"])
def test_a_training_without_a_seed_resumes_to_the_one_that_it_drew(train, name):
    with pytest.raises(KeyboardInterrupt):
        train("parts", CASES[name], stop=6, seed=None)
    resumed = train("parts", CASES[name], seed=None, resume=True)
    assert_same(resumed, train("whole", CASES[name], seed=resumed["meta"]["seed"]))


def test_only_the_seed_decides_and_not_the_number_of_workers(train):
    alone = train("alone", BY_STEP)
    helped = loader("InfiniteSampler", num_workers=1, persistent_workers=True)
    assert_same(train("helped", BY_STEP, train_dataloader=helped), alone)
    with pytest.raises(AssertionError):
        assert_same(train("other", BY_STEP, seed=4), alone)


def test_resuming_nothing_does_not_drop_the_configs_first_weights(train, tmp_path):
    (tmp_path / "tune.py").write_text("load_from = 'first.pth'")
    with pytest.raises(InputError, match="no checkpoint to resume.*first.pth"):
        train("new", BY_STEP, filename=str(tmp_path / "tune.py"), resume=True)


def test_a_full_disk_leaves_the_earlier_checkpoint_and_no_half(train, tmp_path, monkeypatch):
    room = [1]

    def fill(descriptor):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space.*iter_10.pth"):
        patch.setattr("os.fsync", fill)
        train("run", BY_STEP)
    files = {path.name for path in (tmp_path / "run").iterdir() if path.is_file()}
    assert {name for name in files if not name.endswith(".py")} == {"iter_5.pth", "last_checkpoint"}
    assert_same(train("run", BY_STEP, resume=True), train("whole", BY_STEP))


def test_resuming_runs_no_config_that_a_checkpoint_holds(train, tmp_path):
    checkpoint = train("run", BY_STEP)
    checkpoint["meta"]["config"] = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    torch.save(checkpoint, tmp_path / "run/iter_12.pth")
    train("run", BY_STEP, resume=True)
    assert not (tmp_path / "ran").exists()


def test_a_mac_trains_and_resumes_on_its_cpu(train, monkeypatch):
    whole = train("whole", BY_STEP)
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "mps")
    with pytest.raises(KeyboardInterrupt):
        train("mac", BY_STEP, stop=6)
    assert_same(train("mac", BY_STEP, resume=True), whole)
