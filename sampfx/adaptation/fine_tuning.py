"""A short training of the heads that find and draw masks, by mmdet's runner."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmdet.structures import DetDataSample, SampleList
from mmengine import DefaultScope
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor
from torch.utils.data import Dataset

from sampfx.adaptation.views import Input
from sampfx.caller_state import keeping_process_settings
from sampfx.datasets.lazy_masks import LazyMasks
from sampfx.datasets.proposal_dataset import OBJECT_METAINFO
from sampfx.engine.runner import SampfxRunner
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.structures.masks import CompactMasks

LEARNING_RATE = 5e-4
WARM_UP = 0.1
# A model's last training may have been of its refinement, which draws no negatives.
LEAST_SAMPLES = {"best": 12, "others": 4}


class Heads(BaseModel):
    """A detector's SOAM and window head, under their names in it.

    The neck stays as it is, since the refinement and the classifier read it too.
    """

    def __init__(self, detector: AttentionMask) -> None:
        super().__init__(detector.data_preprocessor)
        self.soam_head, self.window_head = detector.soam_head, detector.window_head
        self.__dict__["detector"] = detector
        for name, least in LEAST_SAMPLES.items():
            sampler = self.window_head.sampler
            setattr(sampler, name, max(getattr(sampler, name, 0), least))

    def init_weights(self) -> None:
        """They are trained already."""

    def forward(self, inputs: Tensor, data_samples: SampleList, mode: str = "loss") -> Any:
        model = self.detector
        with model.autocast(inputs):
            with torch.no_grad():
                pyramid = model.extract_feat(inputs, data_samples)
            objects, count = model.objects(data_samples), model.train_cfg.windows
            return model.proposal_loss(pyramid, model.attend(pyramid), objects, count)[0]

    def weights(self) -> dict[str, Tensor]:
        return copy.deepcopy(self.state_dict())


class _Views(Dataset):
    metainfo = OBJECT_METAINFO

    def __init__(self, views: Sequence[Input]) -> None:
        self.views = views

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, index: int) -> dict[str, Any]:
        view = self.views[index]
        sample = DetDataSample(
            metainfo=view.prepared["data_samples"].metainfo,
            gt_instances=_instances(view.objects),
            ignored_instances=_instances(view.ignored),
        )
        return {"inputs": view.prepared["inputs"], "data_samples": sample}


@keeping_process_settings()
@DefaultScope.overwrite_default_scope("mmdet")
def fine_tune(heads: Heads, views: Sequence[Input], steps: int, folder: Path) -> None:
    """Train in place, on one view a step. The runner keeps its log in the folder."""
    linear, device = {"type": "LinearLR", "by_epoch": False}, next(heads.parameters()).device
    runner = SampfxRunner(
        heads.requires_grad_(),
        work_dir=str(folder),
        train_dataloader={"dataset": _Views(views), "sampler": {"type": "InfiniteSampler"}},
        train_cfg={"by_epoch": False, "max_iters": steps},
        optim_wrapper={
            "optimizer": {"type": "MuonAdamW", "lr": LEARNING_RATE},
            "clip_grad": {"max_norm": 5},
        },
        param_scheduler=[
            {**linear, "start_factor": 0.1, "end": max(round(WARM_UP * steps), 2)},
            {**linear, "start_factor": 1, "end_factor": 0.05, "end": steps},
        ],
        default_hooks={"checkpoint": None, "logger": None},
        default_scope=None,
        log_level="ERROR",
        randomness={"seed": 0},
    )
    heads.to(device)  # the runner has moved them to a GPU if there is one
    runner.train()
    heads.eval()


def _instances(masks: CompactMasks) -> InstanceData:
    labels = torch.zeros(len(masks), dtype=torch.int64)
    return InstanceData(bboxes=torch.from_numpy(masks.boxes), labels=labels, masks=LazyMasks(masks))
