"""Look into a trained model: pictures of one photograph, and its SOAMs' choices on a data set."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from sampfx.apis.proposer import Proposer
from sampfx.errors import InputError
from sampfx.evaluation.figures import Figures
from sampfx.io.annotations import CrowdsAs, read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import ImageLike, PathLike, as_rgb, read_image
from sampfx.models.serving.tracing import Trace
from sampfx.visualization.panels import draw_attention, draw_stages

WINDOW_MEASURES = "windows recalled", "windows pruned", "objects recalled"


def explain(proposer: Proposer, image: ImageLike, proposal: int = 1) -> dict[str, Image.Image]:
    """Draw what a model does with one image, as `sampfx explain` does.

    Args:
        proposer: The model, as a `Proposer` with `tile=0`.
        image: A path, a PIL image or an RGB array.
        proposal: The rank of the proposal to follow through the refinement, from 1.

    Returns:
        The picture "attention", and the picture "refinement" if the model refines its masks.
    """
    rgb = as_rgb(image)
    trace = _trace(proposer, rgb, image if isinstance(image, PathLike) else None)
    rgb = cv2.resize(rgb, trace.frame.work[::-1], interpolation=cv2.INTER_AREA)
    maps = dict(zip(trace.model.levels, trace.attention_maps(), strict=True))
    pictures = {"attention": draw_attention(rgb, maps)}
    if (found := trace.stages(proposal - 1)) is not None:
        scores = {f"Coarse mask, S{found.stride}": found.coarse}
        if found.prior is not None:
            scores["Mask prior"] = found.prior
        pictures["refinement"] = draw_stages(rgb, found.window, found.labels, scores, found.refined)
    return pictures


def window_figures(
    proposer: Proposer,
    annotations: PathLike,
    folders: Sequence[PathLike] = (),
    show_progress: bool = False,
    on_failure: Callable[[InputError], None] | None = None,
    crowds_as: CrowdsAs = None,
) -> Figures:
    """Measure how well a model's attention chooses windows, as `sampfx windows` does.

    Args:
        proposer: The model, as a `Proposer` with `tile=0`.
        annotations: A COCO or LVIS file. Its crowd regions are left out.
        folders: The folders of the photographs. By default, they are looked for near that file.
        show_progress: Show a progress bar.
        on_failure: Called with the error of a photograph that cannot be read, which is then
            skipped. By default, the error is raised.
        crowds_as: What `iscrowd=1` means in the file: "objects" or "crowds".

    Returns:
        The shares "windows recalled", "windows pruned" and "objects recalled", for each level and
        for all together. Their names are like `windows pruned S8` and `windows pruned all`.
    """
    known = read_annotations(annotations, crowds_as=crowds_as)
    pairs = list(zip(known.images, locate_images(known, folders), strict=True))
    tallies = {}
    for image, path in tqdm(pairs, unit="image", disable=None if show_progress else True):
        try:
            rgb = read_image(path, (image.height, image.width))
        except InputError as error:
            if on_failure is None:
                raise
            on_failure(error)
            continue
        trace, masks = _trace(proposer, rgb, path), image.masks()
        counts = trace.window_counts(masks[~image.crowds & (masks.areas > 0)])
        columns = {f"S{s}": part for s, part in zip(trace.model.levels, counts.T, strict=True)}
        tally: dict[str, tuple[float, float]] = {}
        for level, column in (columns | {"all": counts.sum(1)}).items():
            every, kept, positives, kept_positives, objects, reached = column
            shares = (kept_positives, positives), (every - kept, every), (reached, objects)
            tally |= {f"{m} {level}": s for m, s in zip(WINDOW_MEASURES, shares, strict=True)}
        tallies[image.id] = tally
    if not tallies:
        raise InputError(f"{annotations}: none of its photographs can be read")
    return Figures.from_tallies(list(tallies), list(tallies.values()))


def _trace(proposer: Proposer, rgb: np.ndarray, path: PathLike | None) -> Trace:
    model = proposer.model  # first, since an ONNX file has none
    packed = proposer.prepare(rgb, path).input
    if packed is None:
        raise InputError("this needs a Proposer that runs on the whole image: set tile=0")
    return Trace(model, packed)
