"""One input of an `AttentionMask`, encoded, so that prompts and examples can be read from it.

Shapes: N prompts. Boxes are xyxy.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from torch import Tensor

from sampfx.errors import InputError
from sampfx.inference.outputs import Outputs, Refine
from sampfx.inference.prompts.answers import Decode
from sampfx.inference.prompts.queries import Query
from sampfx.inference.proposals import Proposals
from sampfx.inference.settings import Budget
from sampfx.inference.views.view import Job
from sampfx.models.backbones.sam2 import SAM2Encoder
from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.models.classifiers.mask_features import MaskFeatures
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.detectors.proposal_stage import mask_outputs
from sampfx.models.device.precision import predicting
from sampfx.models.device.transfers import download, upload
from sampfx.models.refinement.outlining import outline_outputs
from sampfx.models.serving.likeness import Likeness
from sampfx.models.window_heads.dynamic_head import DynamicWindowHead
from sampfx.models.wrappers.base import unwrapped
from sampfx.structures.frame import Frame, Size
from sampfx.structures.masks import CompactMasks
from sampfx.structures.windows import PROMPTED, Pyramid, WindowMasks, Windows

Method = TypeVar("Method", bound=Callable)

# Of a prompted mask's logits. More would flood a box that was drawn loosely.
MAX_RAISE = 1.5
# Of the proposals that are described, one that overlaps a better one more is a mere copy.
COPY_IOU = 0.9
# Of the budget, for the proposals with which examples are contrasted.
ORDINARY_SHARE = 0.2


def takes_prompts(model: Any) -> bool:
    return isinstance(model, AttentionMask) and isinstance(model.window_head, DynamicWindowHead)


def promptable(model: Any) -> AttentionMask:
    """The detector inside a model, if it takes prompts."""
    if takes_prompts(detector := unwrapped(model)):
        return detector
    raise InputError(
        f"this {type(detector).__name__} takes no prompts and cannot be adapted: both need a "
        "DynamicWindowHead, as sampfx-tiny has"
    )


def _predicting(method: Method) -> Method:
    @wraps(method)
    def run(view: "EncodedView", *args: Any, **kwargs: Any) -> Any:
        with predicting(view.encoding.images.device):
            return method(view, *args, **kwargs)

    return cast(Method, run)


class EncodedView:
    """An `Encoding` for prompts. They and their masks lie on a grid of this `size`."""

    def __init__(self, model: AttentionMask, prepared: dict[str, Any], size: Size) -> None:
        data = model.data_preprocessor(pseudo_collate([prepared]), False)
        self.model, (self.sample,) = model, data["data_samples"]
        self.frame = replace(Frame.unpadded(self.sample.metainfo), photo=size)
        with predicting(data["inputs"].device):
            self.encoding = model.encode(data["inputs"], [self.sample])
        # Downloaded for the first prompt alone.
        self._fine_map: dict[str, np.ndarray] = {}
        self.test_cfg = model.test_cfg

    @_predicting
    def start(self, budget: Budget | None = None, classifier: Likeness | None = None) -> Job:
        """What the model finds without a prompt."""
        images, samples = self.encoding.images, [self.sample.new()]
        return self.model.start(images, samples, budget, self.encoding, classifier)[0]

    @_predicting
    def described(self, share: float = 1.0) -> tuple[CompactMasks, MaskFeatures]:
        """The proposals that a share of the budget finds, best first, on the input's grid."""
        found = self.model.decode(self.encoding, whole_budget(self.model).times(share))
        (outputs,) = Outputs.of_batch(download(mask_outputs(found, 1)), 1)
        masks = outputs.coarse().paste(self.frame.input, self.model.test_cfg.mask_threshold)
        usable = np.flatnonzero((outputs.scores >= 0) & (masks.areas > 0))
        kept = usable[masks[usable].nms(outputs.scores[usable], COPY_IOU)]
        return masks[kept], self.model.describe(self.encoding, found[upload(kept, found.scores)])

    @cached_property
    def ordinary(self) -> MaskFeatures:
        """What the view's best proposals look like, with which examples are contrasted."""
        return self.described(ORDINARY_SHARE)[1]

    @_predicting
    def examples(self, boxes: np.ndarray) -> MaskFeatures:
        """What the objects in (N, 4) boxes look like."""
        given = upload(boxes / self.frame.factors(self.frame.photo), self.encoding.images)
        with self.model.autocast(given):
            masks = _in_boxes(self.model, self.encoding.pyramid, given)
        return self.model.describe(self.encoding, masks)

    @cached_property
    def proposals(self) -> Proposals:
        return self.start(whole_budget(self.model))().drawn(self.frame.photo)

    @property
    def grid(self) -> Size:
        rows, columns = self.encoding.stages[2].shape[2:]
        return rows, columns

    @property
    def decode(self) -> Decode | None:
        decoder = sam_decoder(self.model, self.encoding.images.device)
        return None if decoder is None else partial(self._decode, decoder)

    @cached_property
    def refine(self) -> Refine | None:
        with predicting(self.encoding.images.device):
            refiner = self.model.refiner(self.encoding.images, [self.sample])
        return None if refiner is None else partial(self._refine, refiner)

    @_predicting
    def in_windows(self, boxes: np.ndarray) -> Outputs:
        given, pyramid = upload(boxes, self.encoding.images), self.encoding.pyramid
        tensors = box_outputs(self.model, pyramid, self.encoding.sharp, given)
        if "fine_map" in tensors:
            fine_map = {"fine_map": tensors.pop("fine_map")}
            self._fine_map = self._fine_map or download(fine_map)
        return Outputs.of_batch(download(tensors) | self._fine_map, pyramid.fine_stride)[0]

    @_predicting
    def _decode(self, decoder: Decoder, query: Query) -> tuple[np.ndarray, np.ndarray]:
        logits, ious = decoder(self.encoding.stages, query)
        found = download({"logits": logits, "ious": ious})
        return found["logits"].astype(np.float32, copy=False), found["ious"]

    @_predicting
    def _refine(self, refiner: Callable, masks: Any) -> tuple[np.ndarray, CompactMasks]:
        return refiner(self.encoding.pyramid, 0, masks)


def sam_decoder(
    model: AttentionMask, device: torch.device, dtype: torch.dtype | None = None
) -> Decoder | None:
    """SAM's own decoder, if the model's maps are those that it has learnt to read."""
    network = getattr(model.backbone, "network", None)
    return network.decoder(device, dtype) if isinstance(network, SAM2Encoder) else None


def box_outputs(
    model: AttentionMask, pyramid: Pyramid, sharp: Pyramid | None, boxes: Tensor
) -> dict[str, Tensor]:
    """The fields of `Outputs` for the objects that fill (N, 4) boxes in one image."""
    with model.autocast(boxes):
        masks = _in_boxes(model, pyramid, boxes)
        tensors = mask_outputs(masks, 1)
        if sharp is None:
            return tensors
        return tensors | outline_outputs(model.outline_head, sharp, masks, boxes.shape[0])


def whole_budget(model: AttentionMask) -> Budget:
    """A short list of proposals saves windows, but what is sought among them needs them all."""
    settings = model.test_cfg
    usual = {"max_per_img": settings.windows} if settings.windows_per_mask else {}
    return Budget.of({**settings, **usual}, model.window_head.second_looks)


def _in_boxes(model: AttentionMask, pyramid: Pyramid, boxes: Tensor) -> WindowMasks:
    zeros, head = torch.zeros_like(boxes[:, 0], dtype=torch.int64), model.window_head
    windows = model.windows_around(boxes, Windows(boxes, zeros, zeros, zeros + 1.0))
    return _reaching_boxes(head.segment(pyramid, windows, PROMPTED), head.margin)


def _reaching_boxes(masks: WindowMasks, margin: float) -> WindowMasks:
    """An object touches all sides of its box, so raise the logits until its mask nearly does."""
    size = int(masks.logits.shape[-1])
    gap = round(size * (1 - 1 / margin) / 2)
    inner = masks.logits[:, gap : size - gap, gap : size - gap]
    rim = max((size - 2 * gap) // 10, 1)
    strips = inner[:, :rim], inner[:, -rim:], inner[:, :, :rim], inner[:, :, -rim:]
    weakest = torch.stack([strip.amax((1, 2)) for strip in strips]).amin(0)
    return replace(masks, logits=masks.logits - weakest.clamp(-MAX_RAISE, 0)[:, None, None])
