"""Search a superpixel method's parameters for given counts, one parameter at a time."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from sampfx.errors import InputError
from sampfx.evaluation.superpixels import GroundTruth, Quality, average, measure
from sampfx.io.annotations.segmentations import SegmentedImage
from sampfx.ops.superpixels.regions import resize_labels
from sampfx.superpixels import Scene, parameters, segment_stack
from sampfx.superpixels.methods import check_settings
from sampfx.superpixels.parameters import check_choice, check_whole, per_level

Params = dict[str, Any]
Space = Mapping[str, Sequence[Any]]

FH_SPACE: Space = {"sigma": (0, 0.6, 1), "scales": (5, 20, 60), "contrast": (0, 20, 60)}
# OSQ rewards ragged outlines, which touch every true boundary by chance. The lower ends of
# compactness keep the search among superpixels that still look like regions.
SPACES: dict[str, Space] = {
    "fh": FH_SPACE,
    "deepfh": {"alpha": (0.2, 0.5, 0.8), **FH_SPACE},
    "slic": {"compactness": (3, 5, 7, 10, 20), "sigma": (0, 1)},
    "etps": {"compactness": (3, 5, 10), "smoothness": (0, 2, 8), "sigma": (0, 0.8)},
    "watershed": {"compactness": (0, 1, 2, 5), "sigma": (0, 0.5, 1)},
    "seeds": {"prior": (0, 1, 3), "bins": (3, 5, 7), "iterations": (4, 10)},
}
EDGE_ADAPTIVE_SPACE: Space = {
    "density_sigma": (2, 5, 10, 20),
    "threshold": (0.05, 0.1, 0.2, 0.4),
    "coarsest": (0.1, 0.2, 0.3, 0.4),
    "clusters": (2, 3, 4, 5, 6),
    "growth": (0.75, 2),
    "surplus": (1, 2, 3),
}
OBJECTIVES = ("OSQ", "AIoU")
FITTING_CELLS = (4, 8)


@dataclass(frozen=True)
class Sample:
    """An image with the ground truth for each level; None where no object fits the level."""

    scene: Scene
    truths: list[GroundTruth | None]


@dataclass(frozen=True)
class Trial:
    """The mean quality that one set of parameters has at one count."""

    count: int
    params: Params
    quality: Quality


def load_sample(
    item: SegmentedImage,
    levels: int,
    strides: Sequence[int] | None = None,
    input_side: int | None = None,
) -> Sample:
    """Read an image as a detector would segment it.

    Args:
        item: The image and its ground truth.
        levels: How many counts there are.
        strides: One for each level. A level then sees only the objects whose longer side is 4 to 8
            of its cells, each as a segmentation of its own, of which the worst counts.
        input_side: The longer side of the detector's input, to which the strides refer. A larger
            image is reduced to it; a smaller one stays as it is.
    """
    if strides is not None and (len(strides) != levels or item.instances is None):
        raise InputError(
            "--strides needs a COCO or LVIS file of instance annotations, "
            "and one count for each stride"
        )
    for size in (*(strides or ()), 1 if input_side is None else input_side):
        check_whole("a stride or input side", size, 1)
    image, segmentations = item.read()
    scale = (input_side or max(image.shape[:2])) / max(image.shape[:2])
    height, width = (max(1, round(side * min(scale, 1))) for side in image.shape[:2])
    image = np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))

    def fitted(labels: np.ndarray) -> np.ndarray:
        return resize_labels(labels, (height, width)) if scale < 1 else labels

    scene = Scene(image, item.path, lambda: fitted(item.segmentations()[0]), fitted)
    if strides is None or item.instances is None:
        objects = item.objects()
        truth = GroundTruth(map(fitted, segmentations), objects and objects.resize(height, width))
        return Sample(scene, [truth] * levels)
    masks = item.instances.masks()[~item.instances.crowds]
    sides = (masks.boxes[:, 2:] - masks.boxes[:, :2]).max(axis=1) * scale
    truths: list[GroundTruth | None] = []
    for stride in strides:
        low, high = (cells * stride for cells in FITTING_CELLS)
        own = [fitted(mask) for mask in masks[(low <= sides) & (sides <= high)].to_dense()]
        truths.append(GroundTruth(own, own) if own else None)
    return Sample(scene, truths)


def search_space(method: str) -> Space:
    """The values that are tried for each parameter unless others are given."""
    base = SPACES.get(method.removeprefix("ea-"), {})
    return {**EDGE_ADAPTIVE_SPACE, **base} if method.startswith("ea-") else base


class Tuner:
    """Tries parameters on samples, every level with its own, and never the same ones twice.

    Args:
        samples: From `load_sample`.
        method: As in `segment_stack`, like `counts`.
        start: Parameters to start from instead of the defaults.
        space: The values to try for each parameter. By default `search_space`, less `start`.
        on_trial: Called after each pass over the samples.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        method: str,
        counts: Sequence[int],
        start: Params | None = None,
        space: Space | None = None,
        on_trial: Callable[[], Any] = lambda: None,
    ) -> None:
        start = start or {}
        self.space = space or {k: v for k, v in search_space(method).items() if k not in start}
        check_settings(method, counts, dict.fromkeys(self.space) | start)
        if not self.space:
            raise InputError(
                f"no parameter of {method} is left to search: name one with --search NAME=A,B"
            )
        for level, count in enumerate(counts):
            if not any(sample.truths[level] for sample in samples):
                raise InputError(
                    f"no object fits the level with {count} superpixels: use more images"
                )
        self.samples, self.method, self.counts = samples, method, list(counts)
        defaults = parameters(method)
        self.start = per_level({name: defaults[name] for name in self.space} | start, len(counts))
        self.on_trial = on_trial
        self._known: dict[tuple[int, str], Quality] = {}

    def tune(self, objective: str = "OSQ", rounds: int = 2) -> list[Trial]:
        """The best parameters of each level. On a tie, those found first stay."""
        check_choice("the objective", objective, OBJECTIVES)
        check_whole("rounds", rounds, 1)

        def score(trial: Trial) -> float:
            return trial.quality.to_dict()[objective]

        best = self.evaluate(self.start)
        if any(math.isnan(score(trial)) for trial in best):
            raise InputError(
                f"{objective} is undefined: the ground truth has no boundary or object"
            )
        for _ in range(rounds):
            for name, value in self._candidates():
                tried = self.evaluate([trial.params | {name: value} for trial in best])
                best = [max(pair, key=score) for pair in zip(best, tried, strict=True)]
        return best

    def sweep(self) -> Iterator[tuple[str, Trial]]:
        """Vary one parameter at a time from the start; give its name with each level's trial."""
        for name, value in self._candidates():
            for trial in self.evaluate([params | {name: value} for params in self.start]):
                yield name, trial

    def evaluate(self, levels: list[Params]) -> list[Trial]:
        """Measure one set of parameters for each level. The levels of an image share their work."""
        keys = [(level, repr(params)) for level, params in enumerate(levels)]
        found: dict[int, list[Quality]] = {key[0]: [] for key in keys if key not in self._known}
        for sample in self.samples:
            truths = {level: truth for level in found if (truth := sample.truths[level])}
            if truths:
                counts = [self.counts[level] for level in truths]
                params = gather([levels[level] for level in truths])
                maps = segment_stack(sample.scene, self.method, counts, **params)
                for (level, truth), labels in zip(truths.items(), maps, strict=True):
                    found[level].append(measure(labels, truth))
        self._known |= {keys[level]: average(qualities) for level, qualities in found.items()}
        self.on_trial()
        return [Trial(self.counts[n], levels[n], self._known[key]) for n, key in enumerate(keys)]

    def _candidates(self) -> Iterator[tuple[str, Any]]:
        return ((name, value) for name, values in self.space.items() for value in values)


def gather(levels: Sequence[Params]) -> Params:
    """One value for a parameter on which the levels agree, else a list."""
    lists = {name: [params[name] for params in levels] for name in levels[0]}
    return {
        name: each if len(set(map(repr, each))) > 1 else each[0] for name, each in lists.items()
    }


def config_fragment(method: str, trials: Sequence[Trial], comment: str) -> str:
    """The text of a config file that defines `<method>_superpixels`, the field's value."""
    fields = {"method": method, "counts": [trial.count for trial in trials]}
    fields |= gather([trial.params for trial in trials])
    lines = [f"# {line}".rstrip() for line in comment.splitlines()]
    lines += [f"{method.replace('-', '_')}_superpixels = dict("]
    lines += [f"    {name}={_source(value)}," for name, value in fields.items()]
    return "\n".join([*lines, ")", ""])


def _source(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if isinstance(value, str) else repr(value)
