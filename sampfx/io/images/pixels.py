"""From samples of any depth, with or without alpha, to the RGB uint8 that a viewer would show.

Samples are (H, W, C): grey, grey and alpha, RGB, or RGB and straight alpha.
"""

import numpy as np

from sampfx.errors import InputError
from sampfx.io.limits import check_size

# Interpolation overshoots [0, 1] a little; values in [0, 255] or normalised ones lie far outside.
FLOAT_MARGIN = 0.25
# The bits that cameras fill of a 16-bit sample.
DEPTHS = (8, 10, 12, 14, 16)
# Black and white stand out against both grounds, and both are the same in RGB and BGR.
GREY, GREEN = (128, 128, 128), (48, 176, 48)
SAMPLED_PIXELS = 1_000_000


def to_rgb(samples: np.ndarray, any_range: bool = False) -> np.ndarray:
    """Return contiguous, writable (H, W, 3) uint8. What is so already is not copied.

    Args:
        samples: (H, W) or (H, W, C).
        any_range: Floats may lie outside [0, 1], and be NaN where nothing was measured. That is
            usual in a file. In a caller's array it more often means a normalised image.
    """
    samples = _checked(samples, any_range)
    channels = 3 if samples.shape[2] >= 3 else 1
    colours, alpha = samples[..., :channels], _alpha(samples[..., channels:])
    if colours.dtype.kind == "b":
        colours = colours * np.uint8(255)
    elif colours.dtype != np.uint8:
        colours = _to_bytes(colours, alpha)
    if channels == 1:
        colours = colours.repeat(3, axis=2)
    if alpha is not None:
        colours = _on_ground(colours, alpha)
    return np.require(colours, np.uint8, ["C_CONTIGUOUS", "WRITEABLE"])


def to_colours(samples: np.ndarray, any_range: bool = True) -> np.ndarray:
    """Return the (H, W, 3) or (H, W, 1) samples without alpha, and otherwise as they are."""
    samples = _checked(samples, any_range)
    return samples[..., : 3 if samples.shape[2] >= 3 else 1]


def _checked(samples: np.ndarray, any_range: bool) -> np.ndarray:
    received = f"got {samples.dtype} of shape {samples.shape}"
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.size == 0:
        raise InputError(f"an image is (H, W) or (H, W, C) with 1 to 4 channels last; {received}")
    check_size(*samples.shape[:2])
    kind = samples.dtype.kind
    if kind not in "bfiu" or (kind in "iu" and samples.itemsize > 4 and not any_range):
        raise InputError(f"an image holds integers of up to 32 bits or floats; {received}")
    if kind == "f" and not any_range:
        low, high = float(samples.min()), float(samples.max())
        if not -FLOAT_MARGIN <= low <= high <= 1 + FLOAT_MARGIN:  # NaN fails this too
            raise InputError(f"a float image lies in [0, 1]; {received} from {low:g} to {high:g}")
    return samples


def _alpha(channel: np.ndarray) -> np.ndarray | None:
    """(H, W, 1) uint8 from a channel of that shape. None without one, or if all is opaque."""
    if not channel.size:
        return None
    if channel.dtype != np.uint8:
        # A picture of 12 bits may call 4095 opaque, or 65535.
        shares = np.nan_to_num(channel.astype(np.float32)).clip(0)
        channel = np.rint(shares * (255 / max(float(shares.max()), 1))).astype(np.uint8)
    return None if channel.min() == 255 else channel


def _to_bytes(colours: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Scale by the depth that the visible samples fill, or else stretch their range."""
    is_float = colours.dtype.kind == "f"
    known = np.isfinite(colours).all(axis=2) if is_float else np.ones(colours.shape[:2], bool)
    if alpha is not None:
        known &= alpha[..., 0] > 0
    if not known.any():
        return np.zeros(colours.shape, np.uint8)
    low, high = _range(colours, known)
    if is_float:
        fits = low >= -FLOAT_MARGIN and high <= 1 + FLOAT_MARGIN
        if low == high or (fits and high - low >= 1 / 8):
            low, high = 0, 1
    else:
        depth = next((bits for bits in DEPTHS if high < 2**bits), 32)
        if low == high or (low >= 0 and high - low >= 2**depth / 2):
            # An 8-bit picture that was saved with more bits gets its own values back.
            return (colours >> (depth - 8)).clip(0, 255).astype(np.uint8)
    scaled = colours.astype(np.result_type(colours.dtype, np.float32))
    np.nan_to_num(scaled, copy=False, nan=low).clip(low, high, out=scaled)
    scaled -= low
    scaled *= 255 / (high - low)
    return np.rint(scaled, out=scaled).astype(np.uint8)


def _range(colours: np.ndarray, known: np.ndarray) -> tuple[float, float]:
    """The least and greatest of the (H, W) known samples, without hot pixels and "no data"."""
    values = colours.reshape(known.size, -1) if known.all() else colours[known]
    least, most = float(values.min()), float(values.max())
    some = values[:: -(-len(values) // SAMPLED_PIXELS)].astype(np.float64)
    low, high = np.quantile(some, [0.001, 0.999]).tolist()
    if low < high and (least < 2 * low - high or most > 2 * high - low):
        # Rare values far from the rest are small objects if they fill 3x3 pixels, else defects.
        inner = np.where(known[..., None], colours, some[0].astype(colours.dtype))
        low = min(low, float(_over_3x3(np.maximum, inner).min(initial=most)))
        high = max(high, float(_over_3x3(np.minimum, inner).max(initial=least)))
        span = high - low
        least, most = least if least >= low - span else low, most if most <= high + span else high
    # Mosaics and thermal maps fill their corners with one value far below all others. A drawing
    # on black looks alike, but has few shades.
    rest = some[some > least]
    if rest.size and 4 * (most - rest.min()) < rest.min() - least and len(np.unique(rest)) > 64:
        least = float(rest.min() - (most - rest.min()) / 3)  # the fill stays darker than the rest
    return least, most


def _over_3x3(pick: np.ufunc, values: np.ndarray) -> np.ndarray:
    rows = pick(pick(values[:-2], values[1:-1]), values[2:])
    return pick(pick(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])


def _on_ground(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    visible = colours[alpha[..., 0] > 0]
    visible = visible[:: len(visible) // SAMPLED_PIXELS + 1].astype(np.int16)
    on_grey, on_green = ((abs(visible - it) < 24).all(axis=1).sum() for it in (GREY, GREEN))
    ground = GREEN if on_grey > max(on_green, len(visible) / 4) else GREY
    weight = alpha.astype(np.uint16)
    return (colours * weight + np.array(ground, np.uint16) * (255 - weight) + 127) // 255
