"""Training the whole-image head by itself, which needs many more images than the other heads."""

from collections import deque
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor

from sampfx.errors import InputError
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.structures.objects import Objects


@MODELS.register_module()
class WholeHeadTraining(AttentionMask):
    """An `AttentionMask` of which only the `whole_head` trains. Its checkpoints fit that class.

    The frozen backbone costs far more than this head. So it keeps the features of recent images in
    memory, and each step learns from some of those too (data echoing, Choi et al. 2019). The memory
    is empty again after a resumption.

    Args:
        echoes: How many earlier images join each new one. They are chosen among those of its size.
        memory: How many images are kept. One of 896x608 pixels takes 2.5 MB.
        kwargs: The arguments of `AttentionMask`.
    """

    def __init__(self, echoes: int = 5, memory: int = 1500, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.whole_head is None or not isinstance(self.backbone, FrozenBackbone):
            raise InputError("WholeHeadTraining needs a whole_head and a FrozenBackbone")
        for part in self.children():
            part.requires_grad_(part is self.whole_head)
        self.echoes = echoes
        self._recent: deque[tuple[list[Tensor], Objects]] = deque(maxlen=memory)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        assert self.whole_head is not None
        with self.autocast(batch_inputs):
            finest, *stages = self._stages(batch_inputs, batch_data_samples)
            new = [
                ([stage[n].permute(1, 2, 0) for stage in stages], objects)
                for n, objects in enumerate(self.objects(batch_data_samples))
            ]
            alike = [item for item in self._recent if item[0][0].shape == new[0][0][0].shape]
            drawn = np.random.permutation(len(alike))[: self.echoes * len(new)]
            self._recent.extend(new)
            maps, objects = zip(*new, *(alike[n] for n in drawn), strict=True)
            stages = [torch.stack(x).permute(0, 3, 1, 2) for x in zip(*maps, strict=True)]
            # The head does not read the finest map.
            return self.whole_head.loss([finest, *stages], objects)
