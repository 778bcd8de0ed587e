"""Masks for boxes, points and examples, from one encoding.

A point picks among the SOAM's windows, and examples rescore its proposals. A box is a window,
unless the backbone is SAM's: its own decoder outlines an exact box's object better than our head.

Shapes: N prompts; K windows over each point. Boxes are xyxy.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.dataset import pseudo_collate
from torch import Tensor

from sampfx.errors import InputError
from sampfx.inference.candidates import Candidates
from sampfx.inference.objects.choice import without_shared_pixels
from sampfx.inference.outputs import Outputs, draw_masks
from sampfx.inference.prompts.checks import cut_to, within_boxes
from sampfx.inference.proposals import Proposals
from sampfx.inference.ranking import Ranking
from sampfx.inference.settings import Budget
from sampfx.inference.suppression import Suppression
from sampfx.inference.views.view import SMALL, Job, View, closer_grid, scales_for, views_for
from sampfx.inference.views.zoom import Zoom, check_view_count
from sampfx.io.images import PathLike
from sampfx.models.backbones.sam2 import SAM2Encoder
from sampfx.models.backbones.sam2_decoder import Decoder, single_masks
from sampfx.models.classifiers.mask_features import MaskFeatures
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.detectors.proposal_stage import fitted_boxes, mask_outputs
from sampfx.models.device.precision import predicting
from sampfx.models.device.transfers import download, upload
from sampfx.models.serving.likeness import Likeness, fitted
from sampfx.models.serving.viewer import PipelineViewer
from sampfx.models.window_heads.dynamic_head import DynamicWindowHead
from sampfx.models.wrappers.base import unwrapped
from sampfx.ops.boxes import centres, sides
from sampfx.structures.frame import Frame, Size
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.windows import PROMPTED, WindowMasks, Windows, scaled_boxes

Method = TypeVar("Method", bound=Callable)

WINDOWS_PER_POINT = 16
# From this longer side of a box, in pixels of the input, SAM's decoder sees the whole image.
WHOLE_FROM = 40
# SAM's masks lie a little inside the outlines that people draw, so its logits are raised by this.
SAM_RAISE = 0.4
# Of a prompted mask's logits. More would flood a box that was drawn loosely.
MAX_RAISE = 1.5
# So many prompts are read at a time, which bounds the memory.
CHUNK = 256
# The closer views of a photograph that are kept for later prompts.
KEPT_VIEWS = 8
# Of the proposals that are described, one that overlaps a better one more is a mere copy.
COPY_IOU = 0.9
# Of the budget, for the proposals with which examples are contrasted.
ORDINARY_SHARE = 0.2
# Of the proposals that resemble examples, one that overlaps a better one more is not even drawn.
SAME_IOU = 0.5


def promptable(model: Any) -> AttentionMask:
    """The detector inside a model, if it takes prompts."""
    detector = unwrapped(model)
    if isinstance(detector, AttentionMask) and isinstance(detector.window_head, DynamicWindowHead):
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
    """One input of the network, encoded. Prompts and masks lie on a grid of this `size`."""

    def __init__(self, model: AttentionMask, prepared: dict[str, Any], size: Size) -> None:
        data = model.data_preprocessor(pseudo_collate([prepared]), False)
        self.model, (self.sample,) = model, data["data_samples"]
        self.frame = replace(Frame.unpadded(self.sample.metainfo), photo=size)
        with predicting(data["inputs"].device):
            self.encoding = model.encode(data["inputs"], [self.sample])
        # Downloaded for the first prompt alone.
        self._fine_map: dict[str, np.ndarray] = {}
        self._to_input = 1 / self.frame.factors(self.frame.photo)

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
        with self.model.autocast(self.encoding.images):
            masks = self._segment(upload(boxes * self._to_input, self.encoding.images))
        return self.model.describe(self.encoding, masks)

    @_predicting
    def outline(self, boxes: np.ndarray, quickly: bool) -> tuple[CompactMasks, np.ndarray]:
        """The mask and the score of the object that fills each of (N, 4) boxes."""
        images, network = self.encoding.images, getattr(self.model.backbone, "network", None)
        decoder = (
            isinstance(network, SAM2Encoder) and not quickly and network.decoder(images.device)
        )
        if decoder:
            return self._decode(decoder, boxes * self._to_input)
        with self.model.autocast(images):
            masks = self._segment(upload(boxes * self._to_input, images))
        return self._draw(masks)

    @_predicting
    def boxes_at(self, points: np.ndarray) -> np.ndarray:
        """The (N, 4) box of the best object that covers each of (N, 2) points."""
        model, pyramid, windows = self.model, self.encoding.pyramid, self.encoding.attention.windows
        places = upload(points * self._to_input[:2], pyramid.fine)
        inner = scaled_boxes(windows.boxes, 1 / model.window_head.margin)
        middles, halves, parts = centres(inner), sides(inner) / 2, []
        for place in places:
            over = ((place - middles).abs() <= halves).all(1)
            own = replace(windows, scores=windows.scores.masked_fill(~over, -1))
            parts.append(model.select(own, WINDOWS_PER_POINT, 1).best(WINDOWS_PER_POINT, 1))
        with model.autocast(self.encoding.images):
            masks = model.window_head.segment(pyramid, Windows.join(parts, 1))
        places = places.repeat_interleave(len(parts[0]), 0)
        grid = 2 * (places - centres(masks.boxes)) / sides(masks.boxes)
        logits = F.grid_sample(masks.logits[:, None], grid[:, None, None], align_corners=False)
        covers = logits.flatten().sigmoid()
        best = masks.best(1, len(points), masks.scores * covers + (covers > 0.5))
        boxes = fitted_boxes(best, model.test_cfg.window_growth).cpu().numpy() / self._to_input
        pixels = np.hstack([points - 0.5, points + 0.5])
        boxes = np.hstack([np.minimum(boxes, pixels)[:, :2], np.maximum(boxes, pixels)[:, 2:]])
        return cut_to(boxes, self.frame.photo)

    def _decode(self, decoder: Decoder, boxes: np.ndarray) -> tuple[CompactMasks, np.ndarray]:
        order, masks, scores = [], [], []
        for index, crops, logits, ious in decoder.in_boxes(self.encoding.stages, boxes, WHOLE_FROM):
            logits, ious = single_masks(logits, ious)
            found = download({"crops": crops, "logits": logits + SAM_RAISE, "ious": ious})
            soft = SoftMasks.of(found["crops"], np.zeros_like(index), found["logits"])
            masks.append(draw_masks(soft, self.frame, self.frame.photo, self.model.test_cfg))
            order.append(index)
            scores.append(found["ious"])
        places = np.concatenate(order).argsort()
        return CompactMasks.cat(masks)[places], np.concatenate(scores)[places]

    def _segment(self, boxes: Tensor) -> WindowMasks:
        zeros = torch.zeros(len(boxes), dtype=torch.int64, device=boxes.device)
        windows = self.model.windows_around(boxes, Windows(boxes, zeros, zeros, zeros + 1.0))
        head = self.model.window_head
        return _reaching_boxes(head.segment(self.encoding.pyramid, windows, PROMPTED), head.margin)

    def _draw(self, masks: WindowMasks) -> tuple[CompactMasks, np.ndarray]:
        tensors = self.model.outputs(self.encoding, masks, len(masks))
        if "fine_map" in tensors:
            fine_map = {"fine_map": tensors.pop("fine_map")}
            self._fine_map = self._fine_map or download(fine_map)
        arrays = download(tensors) | self._fine_map
        (outputs,) = Outputs.of_batch(arrays, self.encoding.pyramid.fine_stride)
        soft = outputs.redrawn(outputs.coarse(), np.arange(len(masks)))
        refine = self._refiner and partial(self._refiner, self.encoding.pyramid, 0)
        drawn = draw_masks(soft, self.frame, self.frame.photo, self.model.test_cfg, refine)
        return drawn, outputs.scores

    @cached_property
    def _refiner(self) -> Callable[..., Any] | None:
        return self.model.refiner(self.encoding.images, [self.sample])


class EncodedPhoto:
    """An (H, W, 3) RGB photograph with the encoding of its `whole`, for any number of prompts.

    If the network sees it much reduced, a tiny object is read from a closer view, which is encoded
    when it is first needed. Each prompt gets one mask, never empty, in the prompts' order.
    """

    def __init__(self, viewer: PipelineViewer, rgb: np.ndarray) -> None:
        self.model, self.rgb, self.viewer = promptable(viewer.model), rgb, viewer
        self.size = rgb.shape[0], rgb.shape[1]
        self.whole = EncodedView(self.model, View.whole(self.size).prepared(viewer, rgb), self.size)
        self.scale = max(self.whole.frame.input) / max(self.size)
        self._closer: dict[View, EncodedView] = {}

    def __repr__(self) -> str:
        return f"EncodedPhoto({self.size[1]}x{self.size[0]} pixels)"

    def from_boxes(self, boxes: np.ndarray) -> Proposals:
        """(N, 4) boxes, each with an area in the photograph."""
        masks, scores = self.outline(boxes)
        masks = within_boxes(masks, boxes)
        return Proposals(masks.boxes, scores, masks)

    def outline(self, boxes: np.ndarray, quickly: bool = False) -> tuple[CompactMasks, np.ndarray]:
        """As `from_boxes`, for boxes that may miss a little: a mask can leave its box, or be empty.

        Args:
            quickly: Use the window head, even where SAM's decoder is at hand.
        """
        parts, order = [CompactMasks.empty(*self.size)], [np.zeros(0, np.int64)]
        scores = np.zeros(len(boxes), np.float32)
        for index, view, shift in self._by_view(boxes):
            own = cut_to(boxes[index] - shift, view.frame.photo)
            masks, scores[index] = view.outline(own, quickly)
            parts.append(masks.crop((0, 0, *self.size[::-1]) - shift))
            order.append(index)
        return CompactMasks.cat(parts)[np.concatenate(order).argsort()], scores

    def from_points(self, points: np.ndarray) -> Proposals:
        """(N, 2) points in the photograph."""
        boxes = np.zeros((len(points), 4))
        for index in _chunks(np.arange(len(points))):
            boxes[index] = self.whole.boxes_at(points[index])
        for index, view, shift in self._by_view(boxes.copy()):
            if view is not self.whole:
                boxes[index] = view.boxes_at(points[index] - shift[:2]) + shift
        return self.from_boxes(boxes)

    def like(self, boxes: np.ndarray, max_scale: float) -> Proposals:
        """The objects in (N, 4) boxes, with a score of 1, and all like them. No pixel is shared.

        The whole photograph is searched at the least scale up to `max_scale` at which a usual
        example is half of `SMALL` long. That shows what it is, at a quarter of the cost.
        """
        usual = np.append([0, 0], np.median(sides(boxes), 0))
        (scale,) = scales_for(usual[None], self.scale, max_scale, SMALL / 2).tolist()
        views = closer_grid(self.size, scale) if scale else []
        check_view_count(len(views), self.size)
        examples, ordinary = [], []
        for index, view, shift in self._by_view(boxes, np.full(len(boxes), scale)):
            examples.append(view.examples(cut_to(boxes[index] - shift, view.frame.photo)))
            ordinary.append(view.ordinary)
        with predicting(self.viewer.device):
            likeness = Likeness(MaskFeatures.cat(examples), MaskFeatures.cat(ordinary))
        zoom = Zoom(_Searcher(self.viewer, likeness), max_scale=0)
        if views:
            others = zoom.through(self.rgb, views)
        else:
            whole = self.whole.start(whole_budget(self.model), likeness)
            others = zoom(self.rgb, partial(_resembling, whole))
        given = self.from_boxes(boxes).compact
        kept, masks = without_shared_pixels(CompactMasks.cat([given, others.compact]))
        scores = np.concatenate([np.ones(len(boxes), np.float32), others.scores])
        return Proposals(masks.boxes, scores[kept], masks)

    def _by_view(
        self, boxes: np.ndarray, scales: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, EncodedView, np.ndarray]]:
        """The positions of some boxes, the view to read them from, and its (4,) offset."""
        scales = scales_for(boxes, self.scale, 1) if scales is None else scales
        for view, own in views_for(boxes, scales, self.size).items():
            encoded = self._closer_view(view) if view.scale else self.whole
            for index in _chunks(own):
                yield index, encoded, view.shift

    def _closer_view(self, view: View) -> EncodedView:
        if (encoded := self._closer.pop(view, None)) is None:
            encoded = EncodedView(self.model, view.prepared(self.viewer, self.rgb), view.size)
        self._closer = dict([*self._closer.items(), (view, encoded)][-KEPT_VIEWS:])
        return encoded


@dataclass
class _Searcher:
    """A `Viewer` whose scores are likeness to the examples."""

    viewer: PipelineViewer
    likeness: Likeness

    @property
    def batch_size(self) -> int:
        return self.viewer.batch_size

    def prepare(
        self, rgb: np.ndarray, path: PathLike | None = None, scale: float | None = None
    ) -> Any:
        return self.viewer.prepare(rgb, path, scale)

    def start(self, batch: Sequence[Any], share: float = 1.0) -> list[Job]:
        model = promptable(self.viewer.model)
        with predicting(self.viewer.device):
            inputs, samples = model.data_preprocessor(pseudo_collate(batch), False).values()
            jobs = model.start(
                inputs, samples, whole_budget(model).times(share), None, self.likeness
            )
        return [partial(_resembling, job) for job in jobs]


def _resembling(job: Job) -> Candidates:
    nms = Suppression("nms", SAME_IOU, min_score=fitted()["threshold"])
    return replace(job(), ranking=Ranking(nms))


def whole_budget(model: AttentionMask) -> Budget:
    """A short list of proposals saves windows, but what is sought among them needs them all."""
    settings = model.test_cfg
    usual = {"max_per_img": settings.windows} if settings.windows_per_mask else {}
    return Budget.of({**settings, **usual}, model.window_head.second_looks)


def _reaching_boxes(masks: WindowMasks, margin: float) -> WindowMasks:
    """An object touches all sides of its box, so raise the logits until its mask nearly does."""
    size = masks.logits.shape[-1]
    gap = round(size * (1 - 1 / margin) / 2)
    inner = masks.logits[:, gap : size - gap, gap : size - gap]
    rim = max(inner.shape[-1] // 10, 1)
    strips = inner[:, :rim], inner[:, -rim:], inner[:, :, :rim], inner[:, :, -rim:]
    weakest = torch.stack([strip.amax((1, 2)) for strip in strips]).amin(0)
    return replace(masks, logits=masks.logits - weakest.clamp(-MAX_RAISE, 0)[:, None, None])


def _chunks(index: np.ndarray) -> list[np.ndarray]:
    return [index[start : start + CHUNK] for start in range(0, len(index), CHUNK)]
