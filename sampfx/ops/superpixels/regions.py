"""Make any label map connected, and bring it to a count by merging or splitting."""

import heapq

import numpy as np
from numba import njit
from skimage.measure import label as label_parts


def connected_parts(labels: np.ndarray) -> np.ndarray:
    """Number the 4-connected parts of an (H, W) integer map from 0, in reading order, as int32."""
    parts = label_parts(labels, background=int(labels.min()) - 1, connectivity=1)
    return np.subtract(parts, 1, dtype=np.int32)


def resize_labels(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize an (H, W) map to a (height, width), by the nearest neighbour on pixel centres."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(labels.shape, size, strict=True)
    )
    return labels[np.ix_(rows, columns)]


def fit_count(
    labels: np.ndarray, image: np.ndarray, count: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Turn a label map into exactly `count` connected superpixels.

    Parts that do not touch become superpixels of their own. While there are too few, the largest
    are cut in two. While there are too many, the smallest joins its neighbour of most similar mean
    colour; of equally small ones, the first in reading order.

    Args:
        labels: (H, W) integers.
        image: (H, W, 3) uint8.
        count: From 1 to H * W.
        weights: (H, W) positive: what each pixel adds to its superpixel's size. By default 1.

    Returns:
        (H, W) int32 from 0.
    """
    if image.shape != (*labels.shape, 3) or not 1 <= count <= labels.size:
        raise ValueError(f"{count} superpixels from labels {labels.shape}, image {image.shape}")
    parts = connected_parts(labels)
    while (found := int(parts.max()) + 1) < count:
        parts = connected_parts(_split_largest(parts, count - found))
    if found == count:
        return parts
    flat = parts.ravel()
    sizes = np.bincount(flat, None if weights is None else weights.ravel()).astype(np.float64)
    colours = np.require(image, np.uint8, ["C", "W"]).reshape(-1, 3)
    return _merge_smallest(flat, parts.shape[1], colours, sizes, count)[parts]


def _split_largest(parts: np.ndarray, most: int) -> np.ndarray:
    flat = parts.ravel()
    areas = np.bincount(flat)
    largest = np.argsort(-areas, kind="stable")[:most]
    chosen = np.zeros(len(areas), bool)
    # Leaving those under half the largest to a later round keeps the sizes even.
    chosen[largest[2 * areas[largest] > areas.max()]] = True
    axes = np.indices(parts.shape).reshape(2, -1)
    ys, xs = (axis - (np.bincount(flat, axis) / areas)[flat] for axis in axes)
    tall = np.bincount(flat, ys**2) > np.bincount(flat, xs**2)
    return 2 * parts + (chosen[flat] & (np.where(tall[flat], ys, xs) > 0)).reshape(parts.shape)


@njit(cache=True, nogil=True)
def _merge_smallest(
    parts: np.ndarray, width: int, colours: np.ndarray, sizes: np.ndarray, count: int
) -> np.ndarray:
    """The new label of each part."""
    total = len(sizes)
    areas = np.zeros(total)
    sums = np.zeros((total, 3))
    for pixel in range(len(parts)):
        areas[parts[pixel]] += 1
        for channel in range(3):
            sums[parts[pixel], channel] += colours[pixel, channel]
    first, last, following, neighbour = _neighbour_lists(parts, width, total)
    parent = np.arange(total)

    heap = [(sizes[part], part) for part in range(total)]
    heapq.heapify(heap)
    while total > count:
        size, part = heapq.heappop(heap)
        # A part that has grown since it was queued waits for its new turn.
        if size < sizes[part]:
            heapq.heappush(heap, (sizes[part], part))
            continue
        best, least = part, np.inf
        link = first[part]
        while link >= 0:
            other = _root(parent, neighbour[link])
            link = following[link]
            if other != part:
                distance = 0.0
                for c in range(3):
                    distance += (sums[part, c] / areas[part] - sums[other, c] / areas[other]) ** 2
                if distance < least:
                    best, least = other, distance
        parent[part] = best
        areas[best] += areas[part]
        sizes[best] += sizes[part]
        for channel in range(3):
            sums[best, channel] += sums[part, channel]
        following[last[best]] = first[part]
        last[best] = last[part]
        total -= 1

    renamed = np.full(len(parent), -1, np.int32)
    total = 0
    for part in range(len(parent)):
        root = _root(parent, part)
        if renamed[root] < 0:
            renamed[root] = total
            total += 1
        renamed[part] = renamed[root]
    return renamed


@njit(cache=True, nogil=True)
def _neighbour_lists(
    parts: np.ndarray, width: int, total: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A linked list of neighbours for each part, so that two lists join in one step."""
    first = np.full(total, -1, np.int32)
    last = np.full(total, -1, np.int32)
    following = np.empty(4 * len(parts), np.int32)
    neighbour = np.empty(4 * len(parts), np.int32)
    links = 0
    for row in range(0, len(parts), width):
        for pixel in range(row, row + width):
            for other in (min(pixel + 1, row + width - 1), pixel + width):
                if other >= len(parts) or parts[other] == parts[pixel]:
                    continue
                for a, b in ((parts[pixel], parts[other]), (parts[other], parts[pixel])):
                    if first[a] < 0:
                        last[a] = links
                    elif neighbour[first[a]] == b:
                        continue
                    neighbour[links], following[links] = b, first[a]
                    first[a] = links
                    links += 1
    return first, last, following, neighbour


@njit(cache=True, nogil=True)
def _root(parent: np.ndarray, part: int) -> int:
    while parent[part] != part:
        parent[part] = parent[parent[part]]
        part = parent[part]
    return part
