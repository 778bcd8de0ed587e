"""From a photograph to its proposals in one call."""

import math
import os
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sampfx.apis.backends import open_backend
from sampfx.apis.proposals import Proposals, check_selection
from sampfx.apis.shipped_models import DEFAULT_MODEL
from sampfx.apis.tile_choice import TileChoice
from sampfx.errors import InputError
from sampfx.inference.detections import Detections
from sampfx.inference.prompts import checked_boxes, checked_points
from sampfx.inference.streams import (
    BATCH_SIZE,
    Load,
    Outcome,
    attempt,
    failure,
    in_batches,
    side_by_side,
)
from sampfx.inference.tiling import Tiler
from sampfx.io.images import ImageLike, PathLike, as_rgb
from sampfx.visualization.overlay import thumbnail

if TYPE_CHECKING:
    from sampfx.models.prompting import EncodedPhoto

# The usual `pad_size_divisor`. With another, a model splits a batch itself.
PADDING = 32


@dataclass(frozen=True)
class _Tiled:
    rgb: np.ndarray
    tiler: Tiler
    input_size: int = 0


@dataclass(frozen=True)
class _Whole:
    """An input whose photograph may turn out to need tiles."""

    rgb: np.ndarray
    input: Any


@dataclass(frozen=True, eq=False)
class Encoded:
    """What `Proposer.encode` gives. It stands in for the photograph in that proposer's calls."""

    photo: "EncodedPhoto"
    proposer: "Proposer" = field(repr=False)
    preview: np.ndarray = field(repr=False)


class Proposer:
    """A trained model with its resizing and tiling, so it predicts what `test.py` scores.

    Args:
        model: A name that `sampfx models` lists, a `.safetensors` file that holds its config, an
            `.onnx` file of `sampfx deploy`, or the config of any mmdet model with masks.
        checkpoint: The config's weights, or others for a shipped model.
        top: Keep at most this many proposals. The default is the config's `max_per_img`. A model
            with `windows_per_mask` does less work for fewer, unless `max_overlap` is given.
        min_score: Drop proposals that score less.
        max_overlap: Drop a proposal whose mask IoU with a better, kept one is higher.
        tile: Run on overlapping tiles of this side in pixels, and on the whole image; 0 never does.
            By default a shipped model tiles large photographs, the default one dense scenes too,
            and a config does as it says.
        tile_scale: Enlarge each tile by this factor, rather than to the model's input size.
        refine: False gives the coarse masks, without superpixels.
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
        self._tiles = TileChoice(self.backend, tile, tile_scale, top)
        if top is not None and "max_per_img" in settings:
            raises = top > settings["max_per_img"] and self._tiles.always is None
            pays = settings.get("windows_per_mask") and max_overlap is None
            if raises or (pays and top < settings["max_per_img"]):
                settings["max_per_img"] = top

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
        self, image: ImageLike | Encoded, *, boxes: Any = None, points: Any = None, like: Any = None
    ) -> Proposals:
        """Propose objects in an image as `as_rgb` takes it, or in what `encode` has made of one.

        A prompt gets one mask, in the prompts' order, whatever `top` and `min_score` are.

        Args:
            boxes: (N, 4) xyxy, in the pixels of the upright photograph.
            points: (N, 2) x and y, each on an object.
            like: (N, 4) boxes of examples. The result is their objects, and then one mask for each
                other object that resembles them.
        """
        if boxes is not None and points is not None:
            raise InputError("give boxes or points, not both: each prompt gets a mask of its own")
        if like is not None and (boxes is not None or points is not None):
            raise InputError("like takes the examples' boxes itself: give no boxes or points")
        if boxes is not None or points is not None or like is not None:
            image = self.encode(image)
            found = self._prompted(image.photo, boxes, points, like)
        elif isinstance(image, Encoded):
            photo = self.encode(image).photo
            prepared = self.prepare(photo.rgb)
            if isinstance(prepared, _Tiled) or not self._of_mmdet("is_plain"):
                found = self.predict(prepared)
            else:
                found = self._finish(prepared, photo.whole.proposals)
        else:
            path, rgb = image if isinstance(image, str | os.PathLike) else None, as_rgb(image)
            return replace(self.predict(self.prepare(rgb, path)), preview=thumbnail(rgb))
        return replace(found, preview=image.preview)

    def encode(self, image: ImageLike | Encoded) -> Encoded:
        """Do the slow part of a call once, for any number of prompts on one photograph."""
        if isinstance(image, Encoded):
            if image.proposer is not self:
                raise InputError("this photograph was encoded by another Proposer")
            return image
        model, rgb = self.model, as_rgb(image).copy()  # the caller may reuse its array
        from sampfx.models.prompting import EncodedPhoto

        return Encoded(EncodedPhoto(model, rgb, self.backend.prepare), self, thumbnail(rgb))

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

    def prepare(self, rgb: np.ndarray, path: PathLike | None = None) -> Any:
        """The first half of a call: the test pipeline. It may run on another thread."""
        if self._tiles.always is not None:
            return _Tiled(rgb, self._tiles.always)
        prepared = self.backend.prepare(rgb, path)
        height, width = rgb.shape[:2]
        input_size = max(self.backend.input_size(prepared))
        if tiler := self._tiles.if_large(height, width, input_size):
            return _Tiled(rgb, tiler, input_size)
        return _Whole(rgb, prepared) if self._tiles.looks_closer else prepared

    def predict(self, prepared: Any) -> Proposals:
        """The second half of a call: the model, and the choice among its proposals."""
        return self._finish(prepared, partial(self._first, prepared))

    def fingerprint(self) -> str:
        """A digest of everything, apart from the image, that decides what is proposed."""
        options = self.top, self.min_score, self.max_overlap
        tiling = self._tiles.tile, self._tiles.tiles_large, self._tiles.settings, self._tiles.scale
        return self.backend.fingerprint(options, tiling, self.classes)

    def _prompted(self, photo: "EncodedPhoto", boxes: Any, points: Any, like: Any) -> Proposals:
        if like is not None:
            if not len(examples := checked_boxes(like, photo.size, "like")):
                raise InputError("like needs the box of at least one example")
            found = photo.like(examples)
        elif points is None:
            found = photo.from_boxes(checked_boxes(boxes, photo.size))
        else:
            found = photo.from_points(checked_points(points, photo.size))
        assert found.masks is not None
        return Proposals(found.boxes, found.scores, found.masks, threshold=0.0)

    def _loader(self, image: ImageLike) -> Load:
        if isinstance(image, str | os.PathLike):
            return lambda: self.prepare(as_rgb(image), image)
        # At once, since a video's reader may put its next frame into the same object.
        rgb = attempt(lambda: as_rgb(image).copy())
        return lambda: self.prepare(rgb())

    def _batch_kind(self, prepared: Any) -> Hashable:
        if isinstance(prepared, _Tiled):
            return id(prepared)
        return tuple(
            math.ceil(side / PADDING) for side in self.backend.input_size(input_of(prepared))
        )

    def _start(self, batch: Sequence[Any]) -> list[Callable[[], Proposals]]:
        if isinstance(batch[0], _Tiled):
            return [attempt(self.predict, prepared) for prepared in batch]
        jobs = self.backend.start([*map(input_of, batch)])
        return [partial(self._finish, *pair) for pair in zip(batch, jobs, strict=True)]

    def _first(self, prepared: Any) -> Detections:
        if isinstance(prepared, _Tiled):
            return prepared.tiler(
                prepared.rgb, partial(self._detect, self._tiles.scale), self._whole
            )
        return self.backend.start([input_of(prepared)])[0]()

    def _finish(self, prepared: Any, first: Callable[[], Detections]) -> Proposals:
        """Choose from the first result, or from tiles if that shows a dense scene."""
        found = first()
        if not self._tiles.looks_closer:
            return self._choose(found)
        rgb, size = prepared.rgb, prepared.rgb.shape[:2]
        if isinstance(prepared, _Tiled):
            seen = int(np.max(prepared.tiler.size)), prepared.input_size
        else:
            seen = max(size), max(self.backend.input_size(prepared.input))
        if (tiler := self._tiles.if_dense(found, *seen)) is None:
            return self._choose(found)

        def whole(images: Sequence[np.ndarray]) -> list[Detections]:
            return [found] if images[0] is rgb else self._whole(images)

        return self._choose(tiler(rgb, partial(self._detect, None), whole))

    def _choose(self, found: Detections) -> Proposals:
        assert found.masks is not None
        settings = self.backend.test_cfg
        threshold = "object_score" if found.object_scores is None else "min_object_score"
        proposals = Proposals(
            found.boxes,
            found.scores,
            found.masks,
            labels=found.labels if self.classes else None,
            classes=self.classes,
            category_ids=tuple(settings.get("category_ids") or ()),
            threshold=settings.get(threshold),
            object_scores=found.object_scores,
        )
        return proposals.select(self.top, self.min_score, self.max_overlap)

    def _detect(self, scale: float | None, images: Sequence[np.ndarray]) -> list[Detections]:
        batch = [self.backend.prepare(rgb, scale=scale) for rgb in images]
        return [job() for job in self.backend.start(batch)]

    def _whole(self, images: Sequence[np.ndarray]) -> list[Detections]:
        return self._detect(None, images)

    def _of_mmdet(self, name: str) -> Any:
        if not hasattr(self.backend, name):
            raise InputError("this needs the model itself, not the ONNX file that was made of it")
        return getattr(self.backend, name)


def input_of(prepared: Any) -> Any:
    """The backend's own input in what `Proposer.prepare` gave, unless that is cut into tiles."""
    return prepared.input if isinstance(prepared, _Whole) else prepared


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
