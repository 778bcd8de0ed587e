"""Rows of titled pictures: attention maps, and the stages of one proposal."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sampfx.visualization.superpixels import draw_boundaries

PANEL_SIDE = 400
TITLE_HEIGHT = 26
GAP = 4


def draw_attention(image: np.ndarray, maps: Mapping[int, np.ndarray]) -> Image.Image:
    """The (H, W, 3) photograph, and the (H, W) map of each stride: 0 blue, the highest red."""
    from matplotlib import colormaps  # slow to import

    grey = image.mean(2, keepdims=True)
    top = max(1e-6, *(float(scores.max()) for scores in maps.values()))
    panels = {"Photograph": image}
    for stride, scores in maps.items():
        tinted = 0.35 * grey + 0.65 * colormaps["jet"](scores / top, bytes=True)[..., :3]
        panels[f"S{stride}, highest {scores.max():.2f}"] = tinted.astype(np.uint8)
    return arrange(panels, columns=3)


def draw_stages(
    image: np.ndarray,
    window: np.ndarray,
    labels: np.ndarray | None,
    scores: Mapping[str, np.ndarray],
    refined: np.ndarray,
) -> Image.Image:
    """The part of a photograph around a window: superpixels, maps of scores, and the result.

    Args:
        image: (H, W, 3) RGB uint8.
        window: (4,) xyxy.
        labels: (H, W), or None without superpixels.
        scores: (H, W) in [0, 1] by title, drawn from black to white.
        refined: (H, W) bool.
    """
    pixels = []
    for low, high, length in zip(window[1::-1], window[:1:-1], refined.shape, strict=True):
        margin = (high - low) / 20
        pixels.append(np.clip([low - margin, high + margin], [0, 1], [length - 1, length]))
    # Enlarged first, so that outlines stay thin.
    scale = PANEL_SIDE / max(high - low for low, high in pixels)
    steps = [np.arange(max(round((high - low) * scale), 1)) + 0.5 for low, high in pixels]
    places = [
        (low + step / scale).astype(int) for (low, _), step in zip(pixels, steps, strict=True)
    ]
    crop = np.ix_(*(part.clip(max=n - 1) for part, n in zip(places, refined.shape, strict=True)))
    if labels is None:
        panels = {"Photograph": image[crop]}
    else:
        panels = {"Superpixels": draw_boundaries(image[crop], labels[crop])}
    panels |= {title: (255 * item[crop]).astype(np.uint8) for title, item in scores.items()}
    panels["Refined mask"] = np.where(refined[crop][..., None], image[crop], image[crop] // 5)
    return arrange(panels, columns=len(panels))


def arrange(panels: Mapping[str, np.ndarray], columns: int) -> Image.Image:
    """Pictures of one size, each under its title, with a longer side of `PANEL_SIDE`."""
    shape = next(iter(panels.values())).shape[:2]
    height, width = (max(round(side * PANEL_SIDE / max(shape)), 1) for side in shape)
    across, down = max(width, PANEL_SIDE // 2) + GAP, height + TITLE_HEIGHT
    rows = -(-len(panels) // columns)
    sheet = Image.new("RGB", (columns * across - GAP, rows * down), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for index, (title, pixels) in enumerate(panels.items()):
        left, top = index % columns * across, index // columns * down
        pen.text((left + 2, top + 4), title, "black", font)
        sheet.paste(Image.fromarray(pixels).resize((width, height)), (left, top + TITLE_HEIGHT))
    return sheet
