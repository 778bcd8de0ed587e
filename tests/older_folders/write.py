"""Fills the current folder with what one version's commands leave, finished and interrupted.

folders.tar.xz holds this for three commits, each of which ran this file: 651715b, which is version
0.1.0; ad88dfb, whose notes named no inputs; and f6bd459, which kept those in journals of their own.
"""

import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

import sampfx
from sampfx.cli import main

NAMES = "a.png", "b.png", "c.png"
PROPOSE = ["propose", "photos", "--top", "2", "-o"]
REFINE = ["refine", "labels/annotations.json", "--images", "photos", "-o"]
SUPERPIXELS = ["superpixels", "photos", "--method", "fh", "--count", "4", "-o"]

if __name__ == "__main__":
    Path("photos").mkdir()
    for shift, name in enumerate(NAMES):
        pixels = np.full((30, 40, 3), 40, np.uint8)
        pixels[8:22, 6 + 5 * shift : 20 + 5 * shift, 0] = 255
        Image.fromarray(pixels).save(Path("photos", name))

    assert main([*PROPOSE, "proposed"]) == 0
    predict, calls = sampfx.Proposer.predict, []

    def two(*arguments):
        calls.append(None)
        if len(calls) > 2:
            raise KeyboardInterrupt
        return predict(*arguments)

    with patch.object(sampfx.Proposer, "predict", two):
        assert main([*PROPOSE, "interrupted"]) == 130
    assert main(["export", "proposed", "--top", "1", "--format", "coco", "-o", "labels"]) == 0
    assert main(["export", "proposed", "--top", "1", "--format", "yolo", "-o", "yolo"]) == 0
    assert main([*REFINE, "refined"]) == 0
    assert main([*SUPERPIXELS, "superpixels"]) == 0

    shutil.copy("photos/c.png", "c.png")
    Path("photos/c.png").write_bytes(b"cut")
    assert main([*PROPOSE, "short"]) == 2
    shutil.move("c.png", "photos/c.png")
