"""Habits of labelling tools that leave every record valid, and the file's meaning wrong.

Most show only in the file as a whole: COCO has crowds, slivers and odd areas too, but few.
"""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from sampfx.errors import InputError
from sampfx.io.annotations.outlines import polygon_area, to_rle
from sampfx.io.annotations.records import AnnotatedImage, AnnotatedObject, Annotations

logger = logging.getLogger(__name__)

# Pixels by which outlines that were drawn at the edge of an image often cross it.
OVERSHOOT = 2


def is_rare(count: int, total: int) -> bool:
    """Up to a twentieth, and one more, so that a few images cut from COCO still pass."""
    return count <= min(total / 4, 1 + total / 20)


def check_crowds(annotations: Annotations, brushed: int) -> None:
    """Refuse crowd flags that may well mean objects. `brushed` of them are on CVAT's masks."""
    flags = [item.crowd for image in annotations.images for item in image.objects]
    if brushed or not is_rare(sum(flags), len(flags)):
        raise InputError(
            f"{sum(flags)} of {len(flags)} annotations have iscrowd=1, which leaves them out of "
            "scoring and training, but CVAT and other tools mark every brush mask so. Say what "
            "they are with `--crowds-as objects` or `--crowds-as crowds`; in a config or in "
            'Python, crowds_as="objects" or "crowds"'
        )


def check_outlines(annotations: Annotations) -> None:
    """Refuse polygons that are not in the pixels of their image, unless they are rare slips."""
    total, outside, thin, overshooting, is_upright = 0, [], [], [], False
    for image in annotations.images:
        total += len(image.objects)
        drawn = [item for item in image.objects if isinstance(item.segmentation, list)]
        if not drawn:
            continue
        points = [np.concatenate(list(item.segmentation)).reshape(-1, 2) for item in drawn]
        low, high = np.array([(part.min(axis=0), part.max(axis=0)) for part in points]).swapaxes(
            0, 1
        )
        size = np.array([image.width, image.height])
        _check_scale(image, low, high)
        sides = (np.minimum(high, size) - np.maximum(low, 0)).clip(0)
        is_out = ((low >= size) | (high <= 0)).any(axis=1) & (high > low).all(axis=1)
        fits, fits_swapped = ((high <= s + OVERSHOOT).all() for s in (size, size[::-1]))
        is_upright |= fits and not fits_swapped
        if fits_swapped and not fits:
            if (low >= size).any():
                raise _swapped(image)
            is_mostly_out = (sides.prod(axis=1) < (high - low).prod(axis=1) / 2).any()
            overshooting += [image] * (3 if is_mostly_out else 1)
        outside += [image] * int(is_out.sum())
        narrow = np.flatnonzero(~is_out & (sides.min(axis=1) < 2))
        thin += [image for n in narrow if not _pixels(drawn[n], image)]
    # One outline may be drawn past the edge. Those of a whole file are not, all past one side.
    if len(overshooting) >= 3 and not is_upright:
        raise _swapped(overshooting[0])
    for images, fault in (
        (outside, "lie outside their image; were they drawn on images of another size?"),
        (thin, "are too small to cover a pixel; are their coordinates in pixels?"),
    ):
        if images:
            first = f"{images[0].file_name} ({images[0].width}x{images[0].height})"
            message = f"{len(images)} of {total} outlines, the first in {first}, {fault}"
            if not is_rare(len(images), total):
                raise InputError(message)
            logger.warning("%s: %s", annotations.path, message)


def mend_areas(annotations: Annotations) -> None:
    """Take areas from the masks where the file's are plainly something else, such as the box's."""
    objects = [
        (image, n, item)
        for image in annotations.images
        for n, item in enumerate(image.objects)
        if not item.crowd
    ]
    foreign = [(image, n, item) for image, n, item in objects if not _has_own_area(item, image)]
    if not is_rare(len(foreign), len(objects)):
        wrong = objects  # also those whose area happens to come close
    else:
        wrong = [(image, n, item) for image, n, item in foreign if _has_box_area(item)]
    for image, n, item in wrong:
        image.objects[n] = replace(item, area=_pixels(item, image))
    if wrong:
        message = "%s: `area` is not that of the masks; %d objects are sized by their masks"
        logger.warning(message, annotations.path, len(wrong))


def _check_scale(image: AnnotatedImage, low: np.ndarray, high: np.ndarray) -> None:
    """`low` and `high` are the (N, 2) corners of the objects' bounds."""
    in_the_corner = ((low > -0.5) & (low < np.minimum(high, 1)) & (high < 1.75)).all(axis=1)
    if (in_the_corner & ((low % 1 > 0) | (high % 1 > 0)).any(axis=1)).any():
        raise InputError(
            f"the outlines in {image.file_name} have coordinates from 0 to 1, not pixels; "
            "multiply them by the image's width and height"
        )


def _swapped(image: AnnotatedImage) -> InputError:
    return InputError(
        f"{image.file_name} is said to be {image.width}x{image.height}, but its outlines only fit "
        f"{image.height}x{image.width}; are `width` and `height` swapped?"
    )


def _has_own_area(item: AnnotatedObject, image: AnnotatedImage) -> bool:
    """COCO's and LVIS' areas are those of the polygons; most others count the pixels."""

    def is_near(area: float) -> bool:
        return abs(item.area - area) <= 0.05 * area + math.sqrt(area) + 1

    if isinstance(item.segmentation, list) and is_near(sum(map(polygon_area, item.segmentation))):
        return True
    return is_near(_pixels(item, image))


def _has_box_area(item: AnnotatedObject) -> bool:
    left, top, right, bottom = item.box
    # The box may have been rounded after its area was taken.
    return abs(item.area - (right - left) * (bottom - top)) <= right - left + bottom - top


def _pixels(item: AnnotatedObject, image: AnnotatedImage) -> float:
    rle: Any = to_rle(item.segmentation, image.height, image.width)
    return float(coco_mask.area(rle))
