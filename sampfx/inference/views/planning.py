"""Which closer views a photograph gets.

Attention promises small objects in some places. Closer views are taken there in rounds, the most
promising first. What one round gains for its promise says whether the next views will pay.

Shapes: N objects; V views of a grid. Boxes are xyxy in the photograph's pixels.
"""

from dataclasses import dataclass

import numpy as np

from sampfx.inference.candidates import Candidates
from sampfx.inference.views.view import SMALL, View, closer_grid, next_scale
from sampfx.ops.boxes import box_iou, centres, sides
from sampfx.ops.masks.mask_overlap import holding, overlapping_boxes
from sampfx.structures.frame import Size

# A view's objects are the masks that overlap no better one by more than this IoU.
APART = 0.3
# The score from which an object is clear. A view gains what its new objects score above that.
CLEAR = 0.4
# The gain for which a view with the whole budget would be taken. A closer view needs its share.
MIN_GAIN = 0.3
# A view's promise is the sum of its small objects' scores. So much of it is expected as gain, until
# views have shown otherwise. Each has a little, since attention misses the smallest objects.
FIRST_RATE, LEAST_PROMISE = 0.014, 2.5
# The budget gives each clear object so many masks. With under half of that, a view is crowded.
MASKS_PER_OBJECT = 4


@dataclass(frozen=True)
class Look:
    """The separate objects that the network has seen in a view.

    Attributes:
        scale: At which it saw the view.
        closer: The scale of the views that this one may ask for, if there is any.
        boxes: (N, 4) of the objects, which have (N,) scores.
        capacity: The number of masks that they were found among; 0 if no budget has limited that.
    """

    view: View
    scale: float
    closer: float | None
    boxes: np.ndarray
    scores: np.ndarray
    capacity: int = 0

    @classmethod
    def of(cls, view: View, candidates: Candidates, max_scale: float, top: int | None) -> "Look":
        """Only the `top` objects count, and a budget that can fill `top` is large enough."""
        coarse, scale = candidates.coarse, view.scale or max(candidates.input) / max(view.size)
        scores = candidates.objectness
        objects = coarse.compact.nms(scores, APART, top)
        factors = np.tile(np.divide(view.size, coarse.size)[::-1], 2)
        boxes, closer = coarse.boxes[objects] * factors + view.shift, next_scale(scale, max_scale)
        capacity = 0 if top and top <= candidates.capacity else candidates.capacity
        return cls(view, scale, closer, boxes, scores[objects], capacity)

    @property
    def count(self) -> int:
        """Of the objects that are at least half clear."""
        return int((self.scores >= CLEAR / 2).sum())

    @property
    def are_small(self) -> np.ndarray:
        return sides(self.boxes).max(1) * self.scale < SMALL

    @property
    def is_crowded(self) -> bool:
        """Whether its budget may have left objects out."""
        return 0 < self.capacity < MASKS_PER_OBJECT / 2 * self.count

    @property
    def is_full(self) -> bool:
        """Whether it is crowded, and mostly with objects that no closer view will take over."""
        return self.is_crowded and not (self.closer and self.are_small.mean() > 0.5)


class _Scale:
    """The closer views at one scale, the `askers` that may ask for them, and the `latest` round."""

    def __init__(self, size: Size, scale: float, input_side: int) -> None:
        self.size, self.views = size, closer_grid(size, scale, input_side)
        self.windows = np.array([view.box for view in self.views])
        self.is_taken = np.zeros(len(self.views), bool)
        self.askers: list[Look] = []
        self.latest: list[Look] = []
        self._promised = 0.0

    def next_round(self, needs_trial: bool) -> list[View]:
        """A round at most doubles the views, so a wrong guess costs little."""
        boxes, scores, small = (
            np.concatenate([getattr(look, name) for look in self.askers])
            for name in ("boxes", "scores", "are_small")
        )
        price, least = np.multiply(self.views[0].share, (MIN_GAIN, LEAST_PROMISE))
        rate = self._gain(boxes, scores) / self._promised if self.latest else FIRST_RATE

        crowded = [look.view.box for look in self.askers if look.is_crowded and not look.is_full]
        wanted = self.is_taken.copy()
        wanted[overlapping_boxes(self.windows, np.reshape(crowded, (-1, 4)))[0]] = True
        # An object counts for the first view that holds it.
        (views, held), left = holding(self.windows, boxes[small]), scores[small].astype(np.float64)
        left[held[self.is_taken[views]]] = 0
        promises = np.bincount(views, left[held], len(wanted)) + least
        left[held[wanted[views]]] = 0
        members = np.split(held, np.searchsorted(views, np.arange(1, len(wanted))))
        middles, room = centres(self.windows), self.is_taken.sum() or len(wanted)
        order = np.lexsort([np.abs(middles - middles.mean(0)).sum(1), -promises])
        for n in order[~wanted[order]]:
            if room and rate * (left[members[n]].sum() + least) >= price:
                wanted[n], left[members[n]], room = True, 0, room - 1
        wanted[order[0]] |= needs_trial and not wanted.any()

        chosen = np.flatnonzero(wanted & ~self.is_taken)
        if len(chosen):
            self.is_taken, self.latest, self._promised = wanted, [], promises[chosen].sum()
        return [self.views[n] for n in chosen]

    def _gain(self, boxes: np.ndarray, scores: np.ndarray) -> float:
        """How much clearer the latest round saw its uncut objects than the askers saw these."""
        own = np.vstack([look.boxes for look in self.latest])
        after = np.hstack([x.scores * ~x.view.cuts(x.boxes, self.size) for x in self.latest])
        (i, j), before = overlapping_boxes(own, boxes), np.full(len(own), CLEAR)
        np.maximum.at(before, i, scores[j] * (box_iou(own[i], boxes[j]) > APART))
        return float((after - before).clip(min=0).sum())


class Plan:
    """Collects what the views of a photograph have seen, and names the views to take next.

    Attributes:
        taken: The closer views that it has named. Add their looks before asking for more.
        objects: How many all views have seen. One that several saw counts for each.
    """

    def __init__(self, size: Size) -> None:
        self.size, self.objects = size, 0
        self.taken: set[View] = set()
        self._scales: dict[float, _Scale] = {}
        self._first: list[Look] = []
        self._is_blank, self._input_side = True, 0

    def add(self, look: Look) -> None:
        self.objects += look.count
        self._input_side = self._input_side or round(look.scale * max(look.view.size))
        # A field of objects that are too small to see can pass for one that fills the view.
        is_uncut = ~look.view.cuts(look.boxes, self.size)
        self._is_blank &= not (look.scores[is_uncut] >= CLEAR).any()
        if look.view in self.taken:
            self._scales[look.scale].latest.append(look)
        elif look.closer and look.closer < 1:
            self._first.append(look)
        if look.closer:
            self._at(look.closer).askers.append(look)

    def next_views(self) -> list[View]:
        """Those of the coarsest scale that wants any. None comes twice."""
        for scale in sorted({*self._scales, 1.0} if self._first else self._scales):
            own = self._at(scale)
            own.askers = own.askers or [*self._first]
            # Shrinking may hide objects from attention, so one view tries the photograph's pixels.
            # Where nothing is clear at all, every object may be under the model's least size.
            if chosen := own.next_round(needs_trial=scale == 1 or self._is_blank):
                self.taken.update(chosen)
                return chosen
        return []

    def _at(self, scale: float) -> _Scale:
        if scale not in self._scales:
            self._scales[scale] = _Scale(self.size, scale, self._input_side)
        return self._scales[scale]
