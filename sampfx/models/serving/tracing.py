"""What happens inside a detector on one image: its attention, its windows and its refinement.

Shapes: L levels; N windows; G objects; an image of H x W at the working size.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.special import expit

from sampfx.errors import InputError
from sampfx.inference.outputs import Outputs, draw_masks
from sampfx.inference.ranking import Ranking
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.detectors.superpixel_attention_mask import SuperpixelAttentionMask
from sampfx.models.device.transfers import download
from sampfx.ops.grids import at_pixels
from sampfx.structures.frame import Frame
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.windows import fitting_levels


@dataclass(frozen=True)
class Stages:
    """One proposal on its way through the refinement.

    Attributes:
        window: (4,) xyxy.
        stride: Of the level that it was read from.
        coarse: (H, W) the window head's probabilities, 0 outside the window.
        refined: (H, W) bool.
        labels: (H, W) its superpixels, if the model has any.
        prior: (H, W) the mean of `coarse` over each superpixel's part in the window.
    """

    window: np.ndarray
    stride: int
    coarse: np.ndarray
    refined: np.ndarray
    labels: np.ndarray | None = None
    prior: np.ndarray | None = None


class Trace:
    """Runs a detector as far as its attention, and further on request.

    Args:
        model: In `eval` mode.
        packed: What the test pipeline made of the image.
    """

    @torch.no_grad()
    def __init__(self, model: torch.nn.Module, packed: dict) -> None:
        if not isinstance(model, AttentionMask) or model.soam_head is None:
            raise InputError(f"this {type(model).__name__} has no SOAM to look into")
        batch = model.data_preprocessor({key: [value] for key, value in packed.items()})
        self.model, self.soam, self.samples = model, model.soam_head, batch["data_samples"]
        self.frame = Frame.unpadded(self.samples[0].metainfo)
        self.encoding = model.encode(batch["inputs"])

    def attention_maps(self) -> list[np.ndarray]:
        """For each level, (H, W) scores in [0, 1]: those of the points nearest to the pixels."""
        scores, pyramid = (
            self.encoding.attention.windows.scores.cpu().numpy(),
            self.encoding.pyramid,
        )
        maps, shift = [], 0.5 * self.soam.ON_CORNERS
        for shape, stride in zip(self.soam.level_shapes(pyramid), pyramid.strides, strict=True):
            points, scores = np.split(scores, [shape[0] * shape[1]])
            rows, columns = (
                ((np.arange(work) + 0.5) * given / work / stride + shift)
                .astype(int)
                .clip(max=n - 1)
                for work, given, n in zip(self.frame.work, self.frame.input, shape, strict=True)
            )
            maps.append(points.reshape(shape)[np.ix_(rows, columns)])
        return maps

    def window_counts(self, masks: CompactMasks) -> np.ndarray:
        """Count on each level, given the masks of the objects in the photograph.

        Returns:
            (6, L): all windows and those that the SOAM keeps; the positive windows and those that
            it keeps; the objects of the level's size and those with a kept positive on any level.
        """
        objects = Objects.labelled(masks)
        objects = replace(objects, boxes=objects.boxes / self.frame.factors(self.frame.photo))
        every = self.encoding.attention.windows
        kept = self.soam.select(every, self.model.budget().windows, 1)
        kept, assign = kept[kept.scores >= 0], self.model.window_head.assigner.assign
        levels, kept_levels = every.levels.cpu().numpy(), kept.levels.cpu().numpy()
        gt_indices, found = (
            assign(w.boxes.cpu().numpy(), objects).gt_indices for w in (every, kept)
        )
        sizes = fitting_levels(torch.from_numpy(objects.boxes), self.model.levels).numpy()
        counted = [
            *(levels, kept_levels),
            *(levels[gt_indices >= 0], kept_levels[found >= 0]),
            *(sizes, sizes[np.unique(found[found >= 0])]),
        ]
        return np.stack([np.bincount(part, minlength=len(self.model.levels)) for part in counted])

    @torch.no_grad()
    def stages(self, rank: int) -> Stages | None:
        """The mask of this rank, from 0. None for a model without refinement."""
        model, encoding, frame = self.model, self.encoding, self.frame
        if not isinstance(model, SuperpixelAttentionMask) and model.outline_head is None:
            return None
        budget = model.budget()
        tensors = model.outputs(encoding, model.decode(encoding, budget), budget.outlines)
        (outputs,) = Outputs.of_batch(download(tensors), encoding.pyramid.fine_stride)
        usable, found = outputs.pasted(frame, model.test_cfg)
        ranked = usable[Ranking.of(model.test_cfg)(found, model.test_cfg.max_per_img)[0]]
        if not 0 <= rank < len(ranked):
            raise InputError(f"the model makes proposals 1 to {len(ranked)}; got {rank + 1}")
        soft = outputs.coarse()[ranked[[rank]]]
        redrawn = outputs.redrawn(outputs.coarse(), ranked[[rank]])
        refiner = model.refiner(encoding.images, self.samples)
        refine = refiner and partial(refiner, encoding.pyramid, 0)
        refined = draw_masks(redrawn, frame, frame.work, model.test_cfg, refine)
        coarse, stride = soft.scaled(frame.factors(frame.work)), model.levels[soft.levels[0]]
        stretched = _probabilities(coarse, frame.work)
        stages = Stages(coarse.windows[0], stride, stretched, refined.to_dense()[0])
        if not isinstance(model, SuperpixelAttentionMask):
            return stages
        stack = model.start_superpixels(encoding.images, self.samples, [frame])[0]()
        coarse = model.on_superpixels(soft, frame)
        candidates, priors = stack.candidates(coarse), np.zeros(len(stack), np.float32)
        priors[candidates.members] = candidates.priors[:, 0]
        labels = stack.labels[coarse.levels[0]]
        return replace(stages, labels=labels, prior=priors[labels])


def _probabilities(mask: SoftMasks, size: tuple[int, int]) -> np.ndarray:
    """(H, W) of one mask, and 0 beyond its window."""
    ys, xs = (np.arange(length)[None] for length in size)
    grids = mask.grids._replace(values=expit(mask.grids.values))
    window = CompactMasks.paste(np.ones((1, 1, 1)), mask.windows, *size).to_dense()
    return (at_pixels(grids, mask.windows, xs, ys) * window)[0]
