"""Draw the README's picture: the default model's best proposals, coarse beside refined."""

import sys

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

import sampfx
from sampfx.inference.objects import choose_objects
from sampfx.visualization.overlay import draw_masks


def main(output: str) -> None:
    photo = data.stereo_motorcycle()[0]
    proposer = sampfx.Proposer()
    refined = proposer(photo)
    proposer.model.test_cfg.refine = False
    coarse = proposer(photo)
    chosen = choose_objects(refined.compact, refined.scores)[0][:15]
    # Refinement keeps the scores, so the same score names the same proposal.
    twins = np.abs(coarse.scores - refined.scores[chosen, None]).argmin(1)
    panels = []
    for title, masks in (("coarse", coarse.compact[twins]), ("refined", refined.compact[chosen])):
        panel = Image.fromarray(draw_masks(photo, masks))
        ImageDraw.Draw(panel).text((10, 465), title, font_size=24, stroke_width=2, stroke_fill=0)
        panels.append(np.pad(panel, ((0, 0), (3, 3), (0, 0)), constant_values=255))
    Image.fromarray(np.hstack(panels)).save(output, quality=85)


if __name__ == "__main__":
    main(sys.argv[1])
