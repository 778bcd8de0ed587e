"""Let the teacher find medium and large objects itself, from grids of points."""

import numpy as np
from prompts import Answers, View, at_points, in_boxes

from sampfx.models.backbones.sam2_decoder import Decoder

# For each grid: its points, and the side in tokens of the crop that each sees of the small view.
GRIDS = ((36, 64), (120, 10))
MIN_SCORE, MIN_AREA, MAX_OVERLAP, MAX_OBJECTS = 0.3, 18**2, 0.7, 52
MIN_AGREEMENT = 0.65


def find_objects(decoder: Decoder, large: View, mirrored: View) -> Answers:
    """Search a small, mirrored view, where a point is cheap. Outline the finds in the large one."""
    (height, width), found = large.photo, Answers.cat([], large.photo)
    for count, side in GRIDS:
        points = _grid(height, width, count)
        # A point on a small find would give that find again.
        small = found.masks[found.masks.areas < 3 * height * width / count].to_dense()
        xs, ys = points.astype(int).T
        points = points[~small[:, ys, xs].any(0)]
        if len(points):
            new = at_points(decoder, mirrored, points, side, MIN_SCORE)
            found = Answers.cat([found, new[new.masks.areas >= MIN_AREA]], large.photo)
            found = found.distinct(MAX_OVERLAP, MAX_OBJECTS)
    rough, each = found.masks.flip(), np.arange(len(found.scores))
    outlined = in_boxes(decoder, large, rough.boxes, kinds=4)
    ious = outlined.masks.paired_iou(rough, np.arange(4 * len(each)), each.repeat(4)).reshape(-1, 4)
    best = (ious + 0.2 * outlined.scores.reshape(-1, 4)).argmax(1)
    outlined = outlined[4 * each + best]
    both = Answers(outlined.masks, np.sqrt(outlined.scores * found.scores))
    return both[ious[each, best] >= MIN_AGREEMENT].distinct(MAX_OVERLAP)


def _grid(height: int, width: int, count: int) -> np.ndarray:
    """About `count` xy points, with every other row shifted as on a hexagonal grid."""
    rows = max(round((count * height / width) ** 0.5), 1)
    columns = max(round(count / rows), 1)
    y, x = np.mgrid[:rows, :columns].reshape(2, -1)
    return np.stack([(x + 0.25 + y % 2 / 2) * width / columns, (y + 0.5) * height / rows], 1)
