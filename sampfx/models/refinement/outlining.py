"""Which masks an outline head redraws, in testing and in training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sampfx.inference.outputs import Outputs
from sampfx.models.device.transfers import download, upload
from sampfx.models.task_modules.samplers import draw
from sampfx.models.window_heads.base import Positives
from sampfx.ops.boxes import sides
from sampfx.structures.objects import Objects
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.windows import Pyramid, WindowMasks, best_indices

# For each image of a batch: the soft masks of its positives, and the object of each.
Drawn = list[tuple[SoftMasks, np.ndarray]]


def outline_outputs(head: Any, sharp: Pyramid, masks: WindowMasks, count: int) -> dict[str, Tensor]:
    """The outline fields of each image's `count` best large masks, as `Outputs` names them."""
    merits = masks.scores.masked_fill(sides(masks.boxes).amax(1) < head.min_side, -1)
    best, batch = best_indices(merits, count, sharp.batch), sharp.batch
    weights, biases = head(sharp, masks[best])
    outlined = torch.where(merits[best] < 0, -1, best % (merits.shape[0] // batch))
    rows = {"outlined": outlined, "outline_weights": weights, "outline_biases": biases}
    rows = {name: item.reshape(batch, -1, *item.shape[1:]) for name, item in rows.items()}
    return rows | {"fine_map": sharp.fine.permute(0, 2, 3, 1)}


def outline_loss(
    head: Any, pyramid: Pyramid, positives: Positives, objects: Sequence[Objects]
) -> tuple[dict[str, Tensor], Callable[[], Drawn]]:
    """The head's loss, if there is a head, and what brings the masks to the host as it drew them.

    The large masks that it did not learn from are left out there.
    """
    samples, losses = positives.samples, {}
    large, chosen = np.zeros(len(samples), bool), np.zeros(0, int)
    tensors = {"logits": positives.masks.logits, "levels": positives.masks.levels}
    if head is not None:
        large, sharp = sides(samples.boxes).max(1) >= head.min_side, head.sharpened(pyramid)
        chosen = draw(large, head.samples * len(objects))
        masks = positives.masks[upload(chosen, sharp.fine)]
        fields = head(sharp, masks)
        losses = head.loss(sharp, masks, fields, samples[chosen], objects)
        tensors |= {"outline_weights": fields[0], "outline_biases": fields[1]}
        tensors["fine_map"] = sharp.fine.permute(0, 2, 3, 1)

    def drawn() -> Drawn:
        arrays: dict[str, Any] = download(tensors)
        maps = arrays.pop("fine_map", [None] * len(objects))
        arrays |= {"outlined": chosen if head else None, "fine_stride": pyramid.fine_stride}
        outputs = Outputs(windows=samples.boxes, scores=np.ones(len(samples)), **arrays)
        coarse, usable, parts = outputs.coarse(), ~large, []
        usable[chosen] = True
        for image, fine_map in enumerate(maps):
            own = np.flatnonzero(usable & (samples.images == image))
            redrawn = replace(outputs, fine_map=fine_map).redrawn(coarse, own)
            parts.append((redrawn, samples.gt_indices[own]))
        return parts

    return losses, drawn
