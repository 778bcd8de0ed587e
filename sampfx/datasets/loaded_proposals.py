"""mmdet's transforms for loaded proposals, which refuse a pipeline that leaves them behind.

`Resize` and its like move only the true boxes, unless they are inside a `ProposalBroadcaster`.
mmdet then trains on proposals in the wrong place without a word. Each class here takes the place
of mmdet's, and gives the same results.
"""

from typing import NamedTuple

import numpy as np
from mmdet.datasets import transforms
from mmdet.registry import TRANSFORMS

from sampfx.errors import InputError

PLACEMENT = "proposals_placement"


class _Placement(NamedTuple):
    """(N, 4) proposals, and the image that they fit: its size, and the photograph's map to it."""

    boxes: np.ndarray
    size: tuple[int, ...]
    homography: np.ndarray


@TRANSFORMS.register_module(force=True)
class LoadProposals(transforms.LoadProposals):
    """mmdet's loader of stored proposals, which also notes the image that they fit.

    Later steps use that note to detect a pipeline that moves the image but not the proposals.
    """

    def transform(self, results: dict) -> dict:
        results = super().transform(results)
        size = tuple(results.get("ori_shape", ()))
        results[PLACEMENT] = _Placement(results["proposals"].copy(), size, np.eye(3))
        return results


@TRANSFORMS.register_module(force=True)
class ProposalBroadcaster(transforms.ProposalBroadcaster):
    """mmdet's wrapper that applies transforms to the proposals as well as to the image.

    It raises an error if an earlier transform has moved the image without the proposals.
    """

    def transform(self, results: dict) -> dict:
        _check_placement(results)
        results = super().transform(results)
        boxes, size = np.array(results["proposals"]), tuple(results["img_shape"])
        results[PLACEMENT] = _Placement(boxes, size, _homography(results))
        return results


@TRANSFORMS.register_module(force=True)
class PackDetInputs(transforms.PackDetInputs):
    """mmdet's last step of a pipeline, with a check of the loaded proposals.

    It raises an error if the image was resized, flipped or cropped outside `ProposalBroadcaster`.
    """

    def transform(self, results: dict) -> dict:
        _check_placement(results)
        return super().transform(results)


def _check_placement(results: dict) -> None:
    placed = results.get(PLACEMENT)
    # A transform of the user's own may have moved them.
    if placed is None or not np.array_equal(placed.boxes, results.get("proposals", ())):
        return
    # Some crops record no homography. Padding changes the size too, but moves nothing.
    size = tuple(results.get("img_shape", ()))
    is_resized = "pad_shape" not in results and placed.size not in ((), size)
    if is_resized or not np.allclose(placed.homography, _homography(results)):
        raise InputError(
            "the pipeline resizes, flips or crops the image, but not the boxes of LoadProposals; "
            'put all such steps into dict(type="ProposalBroadcaster", transforms=[...])'
        )


def _homography(results: dict) -> np.ndarray:
    matrix = results.get("homography_matrix")
    return np.eye(3) if matrix is None else matrix
