"""Move rough outlines onto the edges of their objects.

COCO's polygons cut corners by several pixels, so they cannot teach precise outlines. The teacher
decides near a polygon's edge, and the polygon decides what belongs to the object.
"""

import cv2
import numpy as np
from prompts import Answers, View

from sampfx.inference.prompts.queries import box_queries
from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.structures.masks import CompactMasks

MIN_AREA = 24**2  # below it, the teacher's cells are rougher than a polygon
MIN_IOU = 0.7
# A pixel this deep in the polygon, or this far outside, outweighs one unit of the teacher's logit.
DEPTH, MIN_DEPTH = 0.01, 1.0  # a share of the object's side; pixels


def redraw_outlines(decoder: Decoder, view: View, rough: CompactMasks) -> Answers:
    """The masks that could be redrawn, scored by their IoU with the rough ones."""
    rough, parts = rough[rough.areas >= MIN_AREA], []
    for index, query in box_queries(rough.boxes * view.scale, view.grid):
        given, windows = rough[index], query.windows / view.scale
        logits = decoder(view.maps, query)[0]
        dense = map(_redraw, given.to_dense(), logits[:, 0].float().cpu().numpy(), windows)
        masks = CompactMasks.from_dense(np.stack([*dense])).despeckled()
        ious = masks.iou(given).diagonal()
        parts.append(Answers(masks, ious)[ious >= MIN_IOU])
    return Answers.cat(parts, view.photo)


def _redraw(polygon: np.ndarray, logits: np.ndarray, window: np.ndarray) -> np.ndarray:
    """(H, W) bool from an (H, W) bool mask, and the teacher's logits over an xyxy window."""
    x, y = (window[2:] - window[:2]) / logits.shape[::-1]
    matrix = np.array([[x, 0, window[0] + (x - 1) / 2], [0, y, window[1] + (y - 1) / 2]])
    taught = cv2.warpAffine(logits, matrix, polygon.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    inside, outside = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (polygon, ~polygon)
    )
    return taught + (inside - outside) / max(DEPTH * polygon.sum() ** 0.5, MIN_DEPTH) > 0
