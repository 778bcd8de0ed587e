"""Draw the README's picture: the default model's objects, coarse beside refined."""

import sys

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

import sampfx


def main(output: str) -> None:
    photo = data.stereo_motorcycle()[0]
    panels = []
    for title, refine in (("coarse", False), ("refined", True)):
        panel = Image.fromarray(sampfx.Proposer(refine=refine)(photo).draw(photo))
        ImageDraw.Draw(panel).text((10, 465), title, font_size=24, stroke_width=2, stroke_fill=0)
        panels.append(np.pad(panel, ((0, 0), (3, 3), (0, 0)), constant_values=255))
    Image.fromarray(np.hstack(panels)).save(output, quality=85)


if __name__ == "__main__":
    main(sys.argv[1])
