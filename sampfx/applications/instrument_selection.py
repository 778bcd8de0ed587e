"""From many proposals to one mask for each surgical instrument (thesis 9.2.2)."""

import numpy as np

from sampfx.structures.masks import CompactMasks


def select_instruments(
    masks: CompactMasks,
    scores: np.ndarray,
    min_score: float = 0.8,
    min_group: int = 5,
    min_votes: float = 0.1,
    group_iou: float = 0.3,
) -> CompactMasks:
    """Turn overlapping proposals into one mask for each surgical instrument, by a vote.

    Weak proposals are dropped, and the others are grouped. Each large group votes on its pixels.

    Args:
        masks: N proposals.
        scores: Their (N,) scores.
        min_score: Proposals with a lower score are dropped.
        min_group: A group needs this many proposals to count as an instrument.
        min_votes: A pixel belongs to the instrument if this share of the group contains it.
        group_iou: The best remaining proposal forms a group with all that overlap it by this IoU.

    Returns:
        Masks that share no pixel, with the best group's first. A contested pixel goes to the better
        group.
    """
    order = np.argsort(-scores, kind="stable")
    masks = masks[order[(scores[order] >= min_score) & (masks.areas[order] > 0)]]
    overlapping = masks.iou(masks) >= group_iou
    free, taken = np.ones(len(masks), bool), np.zeros((masks.height, masks.width), bool)
    chosen = [masks[:0]]
    for leader in range(len(masks)):
        group = np.flatnonzero(overlapping[leader] & free)
        if not free[leader] or len(group) < min_group:
            continue
        free[group] = False
        votes = np.zeros(taken.shape, np.int32)
        for member in group:
            votes += masks[member].to_dense()[0]
        pixels = (votes > 0) & (votes / len(group) >= min_votes) & ~taken
        if pixels.any():
            taken |= pixels
            chosen.append(CompactMasks.from_dense(pixels[None]))
    return CompactMasks.cat(chosen)


def best_for_each(masks: CompactMasks, truth: CompactMasks) -> CompactMasks:
    """What an optimal ranking would select: each instrument's proposal of highest IoU, if any."""
    if not len(masks):
        return masks
    ious = truth.iou(masks)
    return masks[np.unique(ious.argmax(1)[ious.max(1) > 0])]
