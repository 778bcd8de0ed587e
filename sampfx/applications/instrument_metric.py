"""The challenge's measures as an mmdet metric, for the three versions in thesis 9.2.3.

The plain names score the selected masks, `_unselected` all proposals, and `_optimal` each
instrument's best proposal, which bounds any ranking.

No score has been compared with the challenge's own. What each part was checked against:

- The folders, and frames without instruments: the data set's article (Maier-Hein et al. 2021).
- The file names, `Training` and `Testing/Stage_3`: public loaders of the data set.
- The 5 % quantile: the thesis.
- The pairing, and 0 for each mask left over: a third party's evaluation code for this data set.
  That pairs the background too, and sampfx does not.
- The surface Dice: the `surface-distance` package, version 0.1.
- The tolerance of 13 pixels: nothing. Confirm it in Ross et al. 2021 before comparing scores.

That code takes a frame as a volume one voxel thick, in which a mask's inside is surface too.
`surface="slab"` does the same, and published scores are probably of that kind. The default
measures outlines, as the thesis describes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from sampfx.applications.instrument_measures import TOLERANCE, multi_instance_scores
from sampfx.applications.instrument_selection import best_for_each, select_instruments
from sampfx.datasets.lazy_masks import as_compact
from sampfx.errors import InputError
from sampfx.io.annotations.outlines import to_rle
from sampfx.structures.masks import CompactMasks

# The selected instruments, all proposals, and those that an optimal ranking would select.
VERSIONS = ("", "_unselected", "_optimal")


@METRICS.register_module()
class InstrumentMetric(BaseMetric):
    """Scores the masks of surgical instruments with the ROBUST-MIS challenge's MI_DSC and MI_NSD.

    It reports their mean and their 5 % quantile over the frames, under names such as `MI_DSC` and
    `MI_NSD_optimal_q05`. A frame without instruments counts as 0 if something is found in it, and
    is left out otherwise.

    The true masks come from each sample's `instances`, so `meta_keys` of `PackDetInputs` must list
    that key.

    Args:
        selection: The arguments of `select_instruments`, which turns proposals into instruments.
        budget: How many of a frame's best proposals are considered.
        tolerance: The distance in pixels within which two outlines agree, for MI_NSD.
        surface: "contour" compares the masks' outlines. "slab" counts their insides as surface too,
            as code does that treats a frame as a thin volume.
    """

    default_prefix = "instruments"

    def __init__(
        self,
        selection: dict | None = None,
        budget: int = 100,
        tolerance: float = TOLERANCE,
        surface: str = "contour",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.selection, self.budget = selection or {}, budget
        self.tolerance, self.surface = tolerance, surface

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            if "instances" not in sample:
                raise InputError("InstrumentMetric needs 'instances' in meta_keys of PackDetInputs")
            size, predicted = sample["ori_shape"][:2], sample["pred_instances"]
            objects = [item for item in sample["instances"] if not item["ignore_flag"]]
            truth = CompactMasks.from_rles([to_rle(item["mask"], *size) for item in objects], *size)
            scores = predicted["scores"].float().cpu().numpy()
            best = np.argsort(-scores, kind="stable")[: self.budget]
            masks = as_compact(predicted["masks"])[best] if len(best) else truth[:0]
            selected = select_instruments(masks, scores[best], **self.selection)
            measures = [
                multi_instance_scores(truth, found, self.tolerance, self.surface)
                for found in (selected, masks, best_for_each(masks, truth))
            ]
            self.results.append((len(selected), measures))

    def compute_metrics(self, results: list) -> dict[str, float]:
        counts, measures = map(np.array, zip(*results, strict=True))
        figures = {"selected": float(counts.mean())}
        for version, pair in zip(VERSIONS, measures.transpose(1, 2, 0), strict=True):
            for name, values in zip(("MI_DSC", "MI_NSD"), pair, strict=True):
                figures[name + version] = float(np.nanmean(values))
                figures[f"{name}{version}_q05"] = float(np.nanquantile(values, 0.05))
        return figures
