"""From a few annotated photographs to one model file."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sampfx.adaptation.examples import Examples, read_examples
from sampfx.adaptation.views import Scaling, make_inputs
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
    """What `adapt` has chosen, and what cross-validation expects of the model."""

    classes: tuple[str, ...]
    input_size: int
    tile: int | None
    is_fine_tuned: bool
    expected: "Expectation"


def adapt(
    annotations: PathLike,
    out: PathLike,
    images: Sequence[PathLike] = (),
    *,
    model: PathLike = DEFAULT_MODEL,
    checkpoint: PathLike | None = None,
    crowds_as: CrowdsAs = None,
    steps: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = logger.info,
) -> Adaptation:
    """Learn the objects of a COCO file and their classes, and write a model that `Proposer` takes.

    Args:
        out: A `.safetensors` file, written whole or not at all.
        images: The folders of the photographs. By default they are looked for near the file.
        model: To start from. This, `checkpoint` and `device` are as for `Proposer`.
        steps: Of fine-tuning, if that is tried; 0 never tries it.
        say: Is told of each long step.
    """
    out, (file, weights) = Path(out), find_model(model, checkpoint)
    if file.suffix == ".onnx":
        raise InputError(f"{file} is deployed: adapt the model that it was made of")
    if steps is not None and (steps < 0 or steps == 1):
        raise InputError(f"fine-tuning takes at least 2 steps, or 0 for none; got {steps}")
    examples = read_examples(annotations, images, crowds_as)
    claim_file(out, [annotations, file, weights, *examples.paths], overwrite)
    if out.suffix != ".safetensors" or out.is_dir():
        raise InputError(f"{out}: the output must be a file whose name ends in .safetensors")
    input_size, tiles = examples.scale()

    # Only now, so that a mistake in the arguments has been reported at once.
    with importing_libraries():
        import torch

        from sampfx.adaptation.learning import Learner
        from sampfx.adaptation.model_file import StartingModel

    # Beside the output, since the system's own temporary folder may lie in memory.
    with scratch_folder(out.parent) as folder, keeping_random_state():
        torch.manual_seed(0)
        base = StartingModel(file, weights, device, folder)
        scaling = Scaling(input_size, tiles, base.detector.test_cfg.zoom or 1)
        examples = _affordable(examples, scaling)
        shapes = "masks" if examples.has_masks else "boxes"
        say(f"{examples.object_count} objects with {shapes} in {len(examples.images)} images")
        inputs = make_inputs(examples, scaling, base.backend)
        learnt = Learner(base.detector, examples, inputs, folder, say).learn(steps)
    base.write(out, learnt, examples.classes, scaling)
    tile = None if tiles is None else int(tiles.size)  # type: ignore[arg-type]
    classes = tuple(examples.classes.values())
    return Adaptation(classes, input_size, tile, bool(learnt.tuned), learnt.expected)


def _affordable(examples: Examples, scaling: Scaling) -> Examples:
    tiles = [len(scaling.views(image)) for image in examples.images]
    count = max(MAX_INPUTS * len(tiles) // sum(tiles), 3)
    if count >= len(tiles):
        return examples
    logger.warning("Learning from %d of %d images; a config trains on all", count, len(tiles))
    return examples.at_most(count)
