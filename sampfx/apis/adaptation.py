"""From a few annotated photographs to one model file."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sampfx.adaptation.annotation_files import read_examples
from sampfx.adaptation.examples import Examples
from sampfx.adaptation.views import Scaling
from sampfx.apis.shipped_models import DEFAULT_MODEL, find_model
from sampfx.caller_state import importing_libraries, keeping_random_state
from sampfx.errors import InputError
from sampfx.io.annotations import CrowdsAs
from sampfx.io.images import PathLike
from sampfx.io.scratch import scratch_folder
from sampfx.runs.output_folder import claim_file

if TYPE_CHECKING:
    from sampfx.adaptation.validation import Expectation

logger = logging.getLogger(__name__)

# The views that are learnt from, which bounds the time and the memory.
MAX_INPUTS = 120


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` has chosen, and what to expect of the model.

    Attributes:
        is_adapted: False if nothing beat the starting model, which the file then holds.
        unadapted_f1: Of the starting model, on all annotated photographs.
    """

    classes: tuple[str, ...]
    input_size: int
    tile: int | None
    is_fine_tuned: bool
    expected: "Expectation"
    is_adapted: bool
    unadapted_f1: float


def adapt(
    annotations: PathLike | Sequence[PathLike],
    out: PathLike,
    images: PathLike | Sequence[PathLike] = (),
    *,
    model: PathLike = DEFAULT_MODEL,
    checkpoint: PathLike | None = None,
    crowds_as: CrowdsAs = None,
    empty_is_background: bool = False,
    steps: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = logger.info,
) -> Adaptation:
    """Learn the objects of COCO files and their classes, and write a model that `Proposer` takes.

    If the model tests as useless, that is an `InputError`, and nothing is written.

    Args:
        annotations: One file or several. Classes of one name are one class, and of a photograph
            that several files annotate, the last counts.
        out: A `.safetensors` file, written whole or not at all.
        images: The folders of the photographs. By default they are looked for near each file.
            With one folder for each file, a file's own folder comes first.
        empty_is_background: Learn that the images without annotations hold none of the objects.
            By default they are left out, since tools also list those that nobody has annotated.
        model: To start from. This, `checkpoint` and `device` are as for `Proposer`.
        steps: Of fine-tuning, if that is tried; 0 never tries it.
        say: Is told of each step's result.
    """
    out, (file, weights) = Path(out), find_model(model, checkpoint)
    if file.suffix == ".onnx":
        raise InputError(f"{file} is deployed: adapt the model that it was made of")
    if steps is not None and (steps < 0 or steps == 1):
        raise InputError(f"fine-tuning takes at least 2 steps, or 0 for none; got {steps}")
    files = [annotations] if isinstance(annotations, str | os.PathLike) else [*annotations]
    folders = [images] if isinstance(images, str | os.PathLike) else [*images]
    examples = read_examples(files, folders, crowds_as, empty_is_background)
    claim_file(out, [*files, file, weights, *examples.paths], overwrite)
    if out.suffix != ".safetensors" or out.is_dir():
        raise InputError(f"{out}: the output must be a file whose name ends in .safetensors")
    input_size, tiles = examples.scale()

    # Only now, so that a mistake in the arguments has been reported at once.
    with importing_libraries():
        import torch

        from sampfx.adaptation.learning import Learner
        from sampfx.adaptation.model_file import Model

    # Beside the output, since the system's own temporary folder may lie in memory.
    with scratch_folder(out.parent) as folder, keeping_random_state():
        torch.manual_seed(0)
        changed, unadapted = (Model(file, weights, device, folder) for _ in range(2))
        input_size = max(input_size, unadapted.input_size)
        scaling = Scaling(input_size, tiles, unadapted.detector.test_cfg.zoom or 1)
        examples = _affordable(examples, scaling)
        shapes = "masks" if examples.has_masks else "boxes"
        say(f"{examples.counts.sum()} objects with {shapes} in {len(examples.images)} images")
        learnt = Learner(changed, unadapted, examples, scaling, say).learn(steps)
    best = learnt.model
    best.write(out, asdict(learnt.expected))
    return Adaptation(
        classes=best.class_names if best.detector.test_cfg.category_ids else (),
        input_size=best.input_size,
        tile=best.tiling.get("size"),
        is_fine_tuned=learnt.is_fine_tuned,
        expected=learnt.expected,
        is_adapted=best is changed,
        unadapted_f1=learnt.unadapted_f1,
    )


def _affordable(examples: Examples, scaling: Scaling) -> Examples:
    tiles = [len(scaling.views(image)) for image in examples.images]
    count = max(MAX_INPUTS * len(tiles) // sum(tiles), 3)
    if count >= len(tiles):
        return examples
    logger.warning("Learning from %d of %d images; a config trains on all", count, len(tiles))
    return examples.at_most(count)
