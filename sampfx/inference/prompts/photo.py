"""A photograph that is encoded once, for any number of prompts. Boxes are xyxy in its pixels."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from PIL import Image

from sampfx.inference.prompts.answers import ALTERNATIVES, Encoding, answers, window_answers
from sampfx.inference.prompts.prompts import Prompts, joined, obeying
from sampfx.inference.prompts.queries import CANVAS
from sampfx.inference.proposals import Proposals
from sampfx.inference.views.view import MIN_STEP, View, Viewer, scales_for, views_for
from sampfx.structures.frame import Size
from sampfx.structures.masks import CompactMasks

Encoded = TypeVar("Encoded", bound=Encoding)

# So many prompts are read at a time, which bounds the memory.
CHUNK = 128
# The closer views of a photograph that are kept for later prompts.
KEPT_VIEWS = 8


class EncodedPhoto(Generic[Encoded]):
    """An (H, W, 3) RGB photograph whose views are encoded when they are first needed.

    If the network sees the `whole` much reduced, a tiny object is read from a closer view.

    Args:
        encode: Takes what the viewer has prepared, and the view's size.
        on_canvas: Stretch the whole over SAM's square canvas, as in SAM's training, in place of
            the model's own resizing. SAM's decoder draws better masks from that.
    """

    def __init__(
        self,
        viewer: Viewer,
        encode: Callable[[Any, Size], Encoded],
        rgb: np.ndarray,
        on_canvas: bool = False,
    ) -> None:
        self.viewer, self.encode, self.rgb, self.on_canvas = viewer, encode, rgb, on_canvas
        self.size = rgb.shape[0], rgb.shape[1]
        self._closer: dict[View, Encoded] = {}

    @cached_property
    def whole(self) -> Encoded:
        if not self.on_canvas:
            return self.encode(View.whole(self.size).prepared(self.viewer, self.rgb), self.size)
        square = Image.fromarray(self.rgb).resize((CANVAS, CANVAS), Image.Resampling.BILINEAR)
        return self.encode(self.viewer.prepare(np.asarray(square), None, 1), self.size)

    @property
    def input_side(self) -> int:
        return max(self.whole.frame.input)

    @property
    def scale(self) -> float:
        """The input's pixels for each of the photograph's, along its longer side."""
        return self.input_side / max(self.size)

    def __repr__(self) -> str:
        return f"EncodedPhoto({self.size[1]}x{self.size[0]} pixels)"

    def __call__(self, prompts: Prompts, multimask: bool = False) -> Proposals:
        """One mask for each prompt, or three, in the prompts' order. Each obeys its prompt."""
        extents, count = prompts.extents, ALTERNATIVES if multimask else 1
        if prompts.boxes is None and MIN_STEP * self.scale <= 1:
            # A click does not say how large its object is, so the whole view is asked first.
            first = self._answers(prompts, extents, multimask, np.zeros(len(prompts)))[0]
            for n in range(count):
                seen = first[n::count]
                extents = joined(extents, np.where(seen.areas[:, None] > 0, seen.boxes, extents))
        masks, scores = self._answers(prompts, extents, multimask)
        masks = obeying(masks, prompts[np.arange(len(prompts)).repeat(count)], self.rgb)
        return Proposals(masks.boxes, scores, masks)

    def outline(self, boxes: np.ndarray, quickly: bool = False) -> CompactMasks:
        """Masks for (N, 4) boxes that may miss a little: a mask can leave its box, or be empty.

        Args:
            quickly: Use the window head, even where SAM's decoder is at hand.
        """
        return self._answers(Prompts.of_boxes(boxes), boxes, False, quickly=quickly)[0]

    def by_view(
        self, boxes: np.ndarray, scales: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, Encoded, np.ndarray]]:
        """The positions of some boxes, the view to read them from, and its (4,) offset."""
        scales = scales_for(boxes, self.scale, 1) if scales is None else scales
        for view, own in views_for(boxes, scales, self.size, self.input_side).items():
            encoded = self._closer_view(view) if view.scale else self.whole
            for start in range(0, len(own), CHUNK):
                yield own[start : start + CHUNK], encoded, view.shift

    def _answers(
        self,
        prompts: Prompts,
        extents: np.ndarray,
        multimask: bool,
        scales: np.ndarray | None = None,
        quickly: bool = False,
    ) -> tuple[CompactMasks, np.ndarray]:
        parts, scores = [CompactMasks.empty(*self.size)], [np.zeros(0, np.float32)]
        order = [np.zeros(0, np.int64)]
        for index, view, shift in self.by_view(extents, scales):
            own = prompts[index].moved(shift, view.frame.photo)
            masks, own_scores = (
                window_answers(view, own.extents) if quickly else answers(view, own, multimask)
            )
            parts.append(masks.crop((0, 0, *self.size[::-1]) - shift))
            scores.append(own_scores)
            order.append(index.repeat(len(masks) // len(index)))
        places = np.concatenate(order).argsort(kind="stable")
        return CompactMasks.cat(parts)[places], np.concatenate(scores, dtype=np.float32)[places]

    def _closer_view(self, view: View) -> Encoded:
        if (encoded := self._closer.pop(view, None)) is None:
            encoded = self.encode(view.prepared(self.viewer, self.rgb), view.size)
        self._closer = dict([*self._closer.items(), (view, encoded)][-KEPT_VIEWS:])
        return encoded
