"""Label maps that give each region a colour, and which of their regions is the ground.

Samples are (H, W) stored values, or (H, W, C): grey, grey and alpha, RGB, or RGB and alpha.
"""

from collections.abc import Sequence

import numpy as np

WHITE = 2**24 - 1
# Where transparent pixels have the label 0, black needs another.
OPAQUE_BLACK = 2**24


def as_labels(samples: np.ndarray) -> np.ndarray:
    """(H, W): the stored values, or R + 256 G + 65536 B. What is transparent gets 0."""
    if samples.ndim == 2:
        return samples
    if samples.shape[2] < 3:
        labels = samples[..., 0]
    else:
        labels = samples[..., :3] @ 256 ** np.arange(3, dtype=np.int32)
    if (hidden := _hidden(samples)).any():
        return np.where(hidden, 0, np.where(labels == 0, np.int32(OPAQUE_BLACK), labels))
    return labels


def ground_pixels(samples: np.ndarray, palette: np.ndarray | None = None) -> np.ndarray:
    """The (H, W) pixels that show no object: those of the value 0, or the ground of a picture.

    Args:
        palette: (N, 4) RGBA, the colour of each stored value.
    """
    labels = as_labels(samples)
    shown = samples if palette is None else palette[labels]
    if (hidden := _hidden(shown)).any():
        return hidden
    if palette is not None:
        blank = np.flatnonzero(np.isin(as_labels(palette[None, :, :3])[0], (0, WHITE))).tolist()
        # Only a palette that was made from a picture's colours has its ground at another index.
        is_zero = 0 in blank and not labels.all()
        return labels == (0 if is_zero else _outermost(labels, [0, *blank]))
    if samples.ndim == 3 and samples.shape[2] >= 3:
        return labels == _ground_colour(samples, labels)
    # A map that is white all over is a binary mask which its object fills.
    if labels.dtype.kind == "u" and 0 < labels.min() < labels.max():
        return labels == np.iinfo(labels.dtype).max
    return labels == 0


def _ground_colour(samples: np.ndarray, labels: np.ndarray) -> int:
    if not labels.all() and (samples[..., 1:3] == samples[..., :1]).all():
        return 0  # grey values that were saved as colours, in which white is an object
    if np.isin(labels, (0, WHITE)).any():
        return _outermost(labels, (0, WHITE))
    # A colour map such as viridis paints the ground too. Regions that tile the image have none.
    colours, counts = np.unique(_border(labels), return_counts=True)
    surrounds = 2 * counts.max() > counts.sum() and labels.min() < labels.max()
    return int(colours[counts.argmax()]) if surrounds else 0


def _outermost(labels: np.ndarray, candidates: Sequence[int]) -> int:
    """The label with most of the image's border, and on a tie with most pixels."""
    border = _border(labels)
    return max(candidates, key=lambda label: ((border == label).sum(), (labels == label).sum()))


def _border(labels: np.ndarray) -> np.ndarray:
    return np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])


def _hidden(samples: np.ndarray) -> np.ndarray:
    """(H, W) bool. Labels that are stored under an alpha of 0 all over are not hidden."""
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        alpha, colours = samples[..., -1], samples[..., :-1]
        if alpha.any() or (colours == colours[0, 0]).all():
            return alpha == 0
    return np.zeros(samples.shape[:2], bool)
