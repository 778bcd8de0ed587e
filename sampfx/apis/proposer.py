"""From a photograph to its proposals in one call."""

import logging
import math
import os
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from sampfx.apis.shipped_models import DEFAULT_MODEL, open_backend
from sampfx.errors import InputError
from sampfx.inference.prompts.checks import checked_boxes, checked_prompts
from sampfx.inference.prompts.photo import EncodedPhoto
from sampfx.inference.proposals import Proposals, check_selection
from sampfx.inference.streams import (
    BATCH_SIZE,
    Load,
    Outcome,
    attempt,
    failure,
    in_batches,
    side_by_side,
)
from sampfx.inference.views.tiles import Tiles
from sampfx.inference.views.view import MIN_STEP, Job, View
from sampfx.inference.views.zoom import Zoom
from sampfx.io.images import ImageLike, PathLike, as_rgb
from sampfx.visualization.overlay import thumbnail

logger = logging.getLogger(__name__)

# The usual `pad_size_divisor`. With another, a model splits a batch itself.
PADDING = 32


@dataclass(frozen=True, eq=False)
class Prepared:
    """A photograph, and the backend's input for its whole view, unless tiles come first."""

    rgb: np.ndarray
    input: Any = None


@dataclass(frozen=True, eq=False)
class Encoded:
    """What `Proposer.encode` gives. It stands in for the photograph in that proposer's calls."""

    photo: EncodedPhoto
    # For boxes and clicks. It is the same, unless SAM's decoder answers those.
    prompted: EncodedPhoto = field(repr=False)
    proposer: "Proposer" = field(repr=False)
    preview: np.ndarray = field(repr=False)


class Proposer:
    """A loaded model. Call it on an image to get that image's `Proposals`.

    Loading takes a few seconds, so make one and reuse it.

    Args:
        model: A name that `sampfx models` lists, a `.safetensors` file that holds its config, an
            `.onnx` file of `sampfx deploy`, or the config of any mmdet model with masks.
        checkpoint: The weights for that config, or other weights for a named model.
        top: Keep at most this many proposals. By default a photograph gets the config's
            `max_per_img`, or more if it has very many objects. With the default model a lower
            number is faster, unless you also give `max_overlap`.
        min_score: Drop proposals that score less.
        max_overlap: Drop a proposal whose mask IoU with a better, kept one is higher.
        tile: Also run on overlapping tiles with this side in pixels. With 0, the model runs only on
            the whole image. By default it zooms in where it expects small objects.
        tile_scale: Enlarge each tile by this factor, rather than to the model's input size.
        refine: False gives the coarse masks, without the outline head or superpixels.
        device: As torch names it. The default is a GPU if there is one.
    """

    def __init__(
        self,
        model: PathLike = DEFAULT_MODEL,
        checkpoint: PathLike | None = None,
        *,
        top: int | None = None,
        min_score: float | None = None,
        max_overlap: float | None = None,
        tile: int | None = None,
        tile_scale: float | None = None,
        refine: bool = True,
        device: str | None = None,
    ) -> None:
        check_selection(top, min_score, max_overlap)
        self.top, self.min_score, self.max_overlap = top, min_score, max_overlap
        self.backend = open_backend(model, checkpoint, device, {} if refine else {"refine": False})
        self.device, settings = self.backend.device, self.backend.test_cfg
        tiles = Tiles.chosen(self.backend.tiling, tile, tile_scale)
        if top is not None and "max_per_img" in settings:
            raises = top > settings["max_per_img"] and tiles is None
            pays = settings.get("windows_per_mask") and max_overlap is None
            if raises or (pays and top < settings["max_per_img"]):
                settings["max_per_img"] = top
        usual = settings.get("max_per_img", 0) if tiles is None else Zoom.masks
        # NMS at `max_overlap` needs more than the `top` that it leaves.
        cut = top if top and max_overlap is None else getattr(tiles, "max_per_img", None)
        max_scale = 0 if tile == 0 and self.backend.max_scale else self.backend.max_scale
        self.zoom = Zoom(self.backend, max_scale, tiles, max(usual, top or 0), cut)
        self._warns_of_shrinking = tile is None

    @property
    def model(self) -> Any:
        """The mmdet model."""
        return self._of_mmdet("model")

    @property
    def config(self) -> Any:
        return self._of_mmdet("config")

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that its proposals' labels stand for; none if they have no labels."""
        has_labels = self.backend.test_cfg.get("category_ids")
        return tuple(self.backend.class_names) if has_labels else ()

    def __call__(
        self,
        image: ImageLike | Encoded,
        *,
        boxes: Any = None,
        points: Any = None,
        labels: Any = None,
        multimask: bool = False,
        like: Any = None,
    ) -> Proposals:
        """Propose objects in an image, or outline those that boxes, clicks or examples ask for.

        Each of N prompts gets one mask, in the prompts' order, whatever `top` and `min_score` are.
        The mask holds all of its positive clicks and none of its negative ones.

        Args:
            image: An RGB array or tensor, a PIL image, a path, a file's bytes, or what `encode` has
                made of one of those.
            boxes: (N, 4) xyxy, in the pixels of the upright photograph.
            points: The x and y of clicks: (N, 2) for one on each object, or (N, K, 2) for K on
                each, in the order in which they were made. With `boxes`, they correct those masks.
            labels: (N, K): 1 for a click on the object, 0 for one that is not on it, and -1 for a
                place without a click. By default all clicks are on their objects.
            multimask: Give three masks for each prompt, best first, such as a part, its object and
                a group. Those of prompt n are at the positions 3n to 3n + 2.
            like: (N, 4) boxes of examples. The result is their objects, and then one mask for each
                other object that resembles them.

        Returns:
            The masks with their boxes and scores. Without prompts, the best comes first.
        """
        is_prompted = boxes is not None or points is not None
        if like is not None and is_prompted:
            raise InputError("like takes the examples' boxes itself: give no boxes or points")
        if not is_prompted and (multimask or labels is not None):
            raise InputError("labels and multimask belong to prompts: give points or boxes")
        if is_prompted:
            image = self._encoded(image)
            prompts = checked_prompts(boxes, points, labels, image.photo.size)
            found = replace(image.prompted(prompts, multimask), threshold=0.0)
        elif like is not None:
            self._of_mmdet("model")
            image = self._encoded(image)
            found = replace(self._like(image.photo, like), threshold=0.0)
        elif isinstance(image, Encoded):
            photo = self._encoded(image).photo
            whole = photo.whole.start() if self.backend.is_plain else None
            found = self._finish(Prepared(photo.rgb), whole)
        else:
            path, rgb = image if isinstance(image, str | os.PathLike) else None, as_rgb(image)
            return replace(self.predict(self.prepare(rgb, path)), preview=thumbnail(rgb))
        return replace(found, preview=image.preview)

    def encode(self, image: ImageLike | Encoded) -> Encoded:
        """Do the slow part of a prompt once, for any number of boxes and clicks on one photograph.

        Returns:
            An object to give to this proposer in place of the image.
        """
        encoded = self._encoded(image)
        _ = encoded.prompted.whole
        return encoded

    def map(
        self, images: Iterable[ImageLike], batch_size: int | None = None
    ) -> Generator[Proposals, None, None]:
        """The proposals of each image, in order. Only a few images are in memory at once.

        Args:
            images: Any iterable. It is read a little ahead, on the caller's thread. If it raises,
                the error follows the results of all images before it.
            batch_size: Images at once: in a batch on a GPU, side by side on a CPU. The default is
                8, or a CPU's cores if they are fewer.
        """
        if isinstance(images, str | bytes | os.PathLike) or getattr(images, "ndim", 4) < 4:
            raise InputError("map takes several images: give one in a list, or call the proposer")
        return _results(self.outcomes(_until_error(map(self._loader, images)), batch_size))

    def outcomes(
        self, loads: Iterable[Load], batch_size: int | None = None
    ) -> Generator[Outcome[Proposals], None, None]:
        """As `map`, for functions that end in `prepare`. A failed image ends no stream."""
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size must be at least 1; got {batch_size}")
        size, backend = batch_size or BATCH_SIZE, self.backend
        if backend.on_cpu:
            return side_by_side(loads, self.predict, min(size, backend.cores()), backend.take_share)
        return in_batches(loads, self._start, self._batch_kind, size)

    def prepare(self, rgb: np.ndarray, path: PathLike | None = None) -> Prepared:
        """The first half of a call: the test pipeline. It may run on another thread."""
        if self.zoom.tiles is not None:
            return Prepared(rgb)
        height, width = rgb.shape[:2]
        if self.zoom.max_scale is not None:
            return Prepared(rgb, View.whole((height, width)).prepared(self.backend, rgb, path))
        prepared = self.backend.prepare(rgb, path)
        side = max(self.backend.input_size(prepared))
        if self._warns_of_shrinking and max(height, width) > MIN_STEP * side:
            self._warns_of_shrinking = False
            advice = "--tile PIXELS keeps its small objects"
            logger.warning(f"A photograph of {width}x{height} is shrunk to {side} pixels: {advice}")
        return Prepared(rgb, prepared)

    def predict(self, prepared: Prepared) -> Proposals:
        """The second half of a call: the model, and the choice among its proposals."""
        return self._start([prepared])[0]()

    def fingerprint(self) -> str:
        """A digest of everything, apart from the image, that decides what is proposed."""
        options = self.top, self.min_score, self.max_overlap
        return self.backend.fingerprint(options, self.zoom.max_scale, self.zoom.tiles, self.classes)

    def _encoded(self, image: ImageLike | Encoded) -> Encoded:
        if isinstance(image, Encoded):
            if image.proposer is not self:
                raise InputError("this photograph was encoded by another Proposer")
            return image
        rgb = as_rgb(image).copy()  # the caller may reuse its array
        photo = prompted = EncodedPhoto(self.backend, self.backend.encode, rgb)
        if self.backend.has_decoder:
            prompted = EncodedPhoto(self.backend, self.backend.encode, rgb, on_canvas=True)
        return Encoded(photo, prompted, self, thumbnail(rgb))

    def _like(self, photo: EncodedPhoto, like: Any) -> Proposals:
        from sampfx.models.serving.resembling import objects_like

        if not len(boxes := checked_boxes(like, photo.size, "like")):
            raise InputError("like needs the box of at least one example")
        return objects_like(photo, boxes, 1 if self.zoom.max_scale is None else self.zoom.max_scale)

    def _loader(self, image: ImageLike) -> Load:
        if isinstance(image, str | os.PathLike):
            return lambda: self.prepare(as_rgb(image), image)
        # At once, since a video's reader may put its next frame into the same object.
        rgb = attempt(lambda: as_rgb(image).copy())
        return lambda: self.prepare(rgb())

    def _batch_kind(self, prepared: Prepared) -> Hashable:
        if prepared.input is None:
            return id(prepared)  # its tiles are a batch of their own
        return tuple(math.ceil(side / PADDING) for side in self.backend.input_size(prepared.input))

    def _start(self, batch: Sequence[Prepared]) -> list[Callable[[], Proposals]]:
        if batch[0].input is None:
            return [attempt(self._finish, prepared) for prepared in batch]
        jobs = self.backend.start([prepared.input for prepared in batch])
        return [partial(self._finish, *pair) for pair in zip(batch, jobs, strict=True)]

    def _finish(self, prepared: Prepared, whole: Job | None = None) -> Proposals:
        found, settings = self.zoom(prepared.rgb, whole), self.backend.test_cfg
        threshold = "object_score" if found.object_scores is None else "min_object_score"
        named = replace(
            found,
            labels=found.labels if self.classes else None,
            classes=self.classes,
            category_ids=tuple(settings.get("category_ids") or ()),
            threshold=settings.get(threshold),
        )
        return named.select(self.top, self.min_score, self.max_overlap)

    def _of_mmdet(self, name: str) -> Any:
        if not hasattr(self.backend, name):
            raise InputError("this needs the model itself, not the ONNX file that was made of it")
        return getattr(self.backend, name)


def _until_error(loads: Iterator[Load]) -> Iterator[Load]:
    """An error of the stream itself takes the next image's place, so those in work are not lost."""
    try:
        yield from loads
    except Exception as error:
        yield failure(error)


def _results(outcomes: Generator[Outcome, None, None]) -> Generator[Proposals, None, None]:
    with closing(outcomes):
        for outcome in outcomes:
            yield outcome()
