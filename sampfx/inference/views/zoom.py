"""From a photograph to its proposals: the whole view, then closer ones where attention says so."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sampfx.errors import ImageError
from sampfx.inference.candidates import Candidates
from sampfx.inference.proposals import Proposals
from sampfx.inference.views.merging import Seen, merged, without_copies
from sampfx.inference.views.planning import MASKS_PER_OBJECT, Look, Plan
from sampfx.inference.views.tiles import Tiles
from sampfx.inference.views.view import Job, View, Viewer
from sampfx.structures.frame import Size

logger = logging.getLogger(__name__)

# The most closer views of one photograph. This bounds the time and the memory.
MAX_VIEWS = 2000
# Until they are ranked, so many masks are held for each one that will be kept.
HELD = 8
# A closer view's masks under this score are left out. They would only displace the whole view's.
FAINT = 0.15


@dataclass(frozen=True)
class Zoom:
    """A model's way from an (H, W, 3) RGB photograph to its proposals, best first.

    Attributes:
        max_scale: Of a closer view; 0 takes none. With None, no budget follows the scene either.
        tiles: The first views, in place of the whole photograph alone.
        masks: The usual number of proposals. A scene of many objects gets more.
        top: The most proposals, whatever the scene holds.
    """

    viewer: Viewer
    max_scale: float | None = None
    tiles: Tiles | None = None
    masks: int = 1000
    top: int | None = None

    def __call__(
        self, rgb: np.ndarray, whole: Job | None = None, size: Size | None = None
    ) -> Proposals:
        """Find the photograph's objects.

        Args:
            whole: The job of the whole view, if the caller has started it, as a part of a batch.
            size: Of the result's grid, if that is not the photograph's.
        """
        photo = rgb.shape[0], rgb.shape[1]
        if self.tiles is not None:
            return self.through(rgb, self.tiles.views(photo))
        plan, size = Plan(photo), size or photo
        ((look, candidates),) = self._looks(rgb, [View.whole(photo)], {}, whole)
        plan.add(look)
        if not (closer := plan.next_views()):
            return candidates.best(size, self._limit(plan))
        first = Seen.of(look.view, look.scale, candidates.drawn(photo), photo)
        return self._ranked(rgb, plan, closer, [first]).resized(size)

    def through(self, rgb: np.ndarray, views: Sequence[View]) -> Proposals:
        """Start from these views, which have one share of the budget."""
        return self._ranked(rgb, Plan((rgb.shape[0], rgb.shape[1])), views, [])

    def _ranked(
        self, rgb: np.ndarray, plan: Plan, views: Sequence[View], parts: list[Seen]
    ) -> Proposals:
        """Follow the plan to its end, and rank all views' masks at once."""
        shares: dict[float | None, float] = {}
        while views:
            check_view_count(len(plan.taken), plan.size)
            for look, candidates in self._looks(rgb, views, shares):
                plan.add(look)
                if self.max_scale is None:  # each tile is a test image, as in the thesis
                    candidates = Candidates(
                        candidates.best(look.view.size, self.masks), candidates.input
                    )
                drawn = candidates.drawn(look.view.size, FAINT * (look.view in plan.taken))
                seen = Seen.of(look.view, look.scale, drawn, plan.size)
                parts = _thinned([*parts, seen], self._limit(plan))
            views = plan.next_views()
        found, ranking, limit = merged(parts), candidates.ranking, self._limit(plan)
        if ranking is not None and ranking.nms.type is not None:
            return ranking.after_refinement(ranking(found, limit)[1])
        overlap = (self.tiles or Tiles).iou_threshold
        found = without_copies(found, [part.view for part in parts], overlap, limit)
        return found if ranking is None else ranking(found, limit)[1]

    def _looks(
        self,
        rgb: np.ndarray,
        views: Sequence[View],
        shares: dict[float | None, float],
        whole: Job | None = None,
    ) -> Iterator[tuple[Look, Candidates]]:
        """Run views in batches. One whose objects fill its budget runs again with a larger one.

        Args:
            shares: For each scale, the least share of the budget that a view has done with. The
                next views start from it.
        """
        todo, scale = dict.fromkeys(views, 0), views[0].scale
        share = shares.pop(scale, views[0].share)
        while todo:
            before, todo, growth = todo, {}, 1.0
            jobs = [whole] if whole else self._jobs(rgb, [*before], share)
            for (view, capacity), job in zip(before.items(), jobs, strict=True):
                look = Look.of(view, candidates := job(), self.max_scale or 0, self.top)
                needs_more = look.is_full and capacity < look.capacity
                if needs_more and self.max_scale is not None:
                    todo[view] = look.capacity
                    growth = max(growth, MASKS_PER_OBJECT * look.count / look.capacity)
                    continue
                if needs_more and self.top is None:
                    logger.warning("Objects fill the model's budget: raise top, or set its zoom")
                shares.setdefault(scale, share)
                yield look, candidates
            share, whole = share * growth, None

    def _jobs(self, rgb: np.ndarray, views: Sequence[View], share: float) -> Iterator[Job]:
        # A larger budget takes a smaller batch, since a GPU compares all windows of an image.
        size = max(int(self.viewer.batch_size / max(share, 1) ** 2), 1)
        for start in range(0, len(views), size):
            batch = [view.prepared(self.viewer, rgb) for view in views[start : start + size]]
            yield from self.viewer.start(batch, share)

    def _limit(self, plan: Plan) -> int:
        follows = self.max_scale is not None or self.tiles is not None
        return self.top or max(self.masks, follows * MASKS_PER_OBJECT * plan.objects)


def check_view_count(count: int, size: Size) -> None:
    if count > MAX_VIEWS:
        raise ImageError(
            f"a photograph of {size[1]}x{size[0]} has so many small objects that they need "
            f"{count:,} closer views, and the limit is {MAX_VIEWS:,}: cut it into parts"
        )


def _thinned(parts: list[Seen], limit: int) -> list[Seen]:
    """Let go of the masks that are far from being kept, so that many tiles need little memory."""
    held = HELD * max(limit, 1000)
    if sum(len(part.found) for part in parts) < 2 * held:
        return parts
    scores = np.concatenate([part.found.scores for part in parts])
    least = np.partition(scores, -held)[-held]
    return [replace(part, found=part.found[part.found.scores >= least]) for part in parts]
