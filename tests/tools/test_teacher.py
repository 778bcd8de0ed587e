import runpy

import numpy as np
import pytest

from sampfx.structures.masks import CompactMasks


@pytest.fixture
def tool(repo_root):
    return lambda name: runpy.run_path(repo_root / f"tools/teacher/{name}.py")


def filled(*boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), np.array(boxes), 200, 200)


def test_wholes_rank_above_their_parts_and_both_above_the_background(tool):
    grade, labelled = tool("grade_objects")["grade"], filled((20, 60, 100, 140))
    finds = {
        "whole": (120, 60, 180, 120),
        "its part": (120, 60, 150, 90),
        "part of a labelled object": (20, 60, 60, 100),
        "speck on that": (70, 120, 76, 126),
        "sky": (0, 0, 200, 40),
        "bird in the sky": (50, 10, 80, 30),
    }

    sure, unsure, doubtful = (
        grade(filled(*finds.values()), np.full(6, worth), labelled) for worth in (1, 0.8, 0)
    )

    whole, *parts, speck, sky, bird = sure
    assert whole == speck == bird == 1 > parts[0] == parts[1] > sky > 0
    assert ((unsure > 0) & (unsure < sure)).all() and not doubtful.any()
