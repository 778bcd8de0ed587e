"""The one door for proposals in COCO's result format: a JSON list of records.

`result_writing` writes them, and describes the folder of a run.
"""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.json_files import map_json
from sampfx.io.limits import MAX_RESULTS_GB, MAX_SIDE, check_size
from sampfx.io.outlines import read_polygons, to_rle
from sampfx.io.result_writing import RESULTS_NAME, ResultShards
from sampfx.ops.rle import RleError, decode
from sampfx.structures.masks import CompactMasks

logger = logging.getLogger(__name__)


# Structures that the garbage collector does not track read twice as fast as dicts and lists.
class Size(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    height: float
    width: float


class Rle(msgspec.Struct, gc=False):
    size: Size
    counts: str | list[float]


class Box(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """A `bbox`. Some tools write an empty list for none, which leaves it NaN."""

    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan


class Record(msgspec.Struct, gc=False):
    """One proposal as it is read. `pair_results` turns its polygons into an RLE."""

    image_id: int | float | str
    score: float
    segmentation: Rle | list[Any] | None = None
    bbox: Box | None = None
    category_id: int | float | str | None = None
    file_name: str | None = None


@dataclass(frozen=True)
class ImageResults:
    """The N records of one image, in the file's order. N is at least 1."""

    path: Path
    records: list[Record]

    @property
    def image_id(self) -> int | float | str:
        return self.records[0].image_id

    @property
    def has_masks(self) -> bool:
        return any(record.segmentation for record in self.records)

    @property
    def scores(self) -> np.ndarray:
        """(N,) float64."""
        scores = np.array([record.score for record in self.records], np.float64)
        if not (finite := np.isfinite(scores)).all():
            raise self._error(int(finite.argmin()), "its `score` is not finite")
        return scores

    def masks(self, height: int, width: int) -> CompactMasks:
        """Decode the masks, which must have the image's size."""
        size, counts = Size(height, width), []
        for index, record in enumerate(self.records):
            rle = record.segmentation
            if not isinstance(rle, Rle):
                raise self._error(index, "it has no RLE as its `segmentation`")
            if rle.size != size:
                stated = f"[{rle.size.height:g}, {rle.size.width:g}]"
                raise self._error(index, f"its RLE has size {stated}, its image {[height, width]}")
            counts.append(rle.counts)
        try:
            return CompactMasks(decode(counts, height, width), height, width)
        except RleError as error:
            raise self._error(error.index, error.reason) from None

    def boxes(self, masks: CompactMasks | None = None) -> np.ndarray:
        """Return (N, 4) float64 xyxy: each record's `bbox`, or without one the box of its mask."""
        none = Box()
        values = chain.from_iterable(map(astuple, [item.bbox or none for item in self.records]))
        boxes = np.fromiter(values, np.float64, 4 * len(self.records)).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        if masks is not None:
            np.copyto(boxes, masks.boxes, where=np.isnan(boxes[:, :1]))
        if (missing := ~np.isfinite(boxes).all(axis=1)).any():
            raise self._error(int(missing.argmax()), "it has no `bbox` of x, y, width, height")
        return boxes

    def _implied_size(self) -> tuple[int, int]:
        """For an image of unknown size: that of an RLE, or else one that holds every polygon."""
        reach = [np.ones(2)]
        for index, record in enumerate(self.records):
            try:
                if isinstance(rle := record.segmentation, Rle):
                    check_size(*(size := (int(rle.size.height), int(rle.size.width))))
                    return size
                parts = read_polygons(rle or [], MAX_SIDE, MAX_SIDE, Counter())
                reach += [part.reshape(-1, 2).max(axis=0) for part in parts]
            except InputError as error:
                raise self._error(index, str(error)) from None
        width, height = np.ceil(np.max(reach, axis=0)).astype(int).tolist()
        return height, width

    def _with_rles(self, image: AnnotatedImage, left_out: Counter[str]) -> "ImageResults":
        if all(type(record.segmentation) is Rle for record in self.records) or not self.has_masks:
            return self
        size, records = (image.height, image.width), list(self.records)
        for index, record in enumerate(records):
            if not isinstance(record.segmentation, Rle):
                try:
                    parts = read_polygons(record.segmentation or [], *size, left_out)
                except InputError as error:
                    raise self._error(index, str(error)) from None
                left_out["records without a mask"] += not parts
                rle = Rle(Size(*size), to_rle(parts, *size)["counts"].decode())
                records[index] = replace(record, segmentation=rle)
        return ImageResults(self.path, records)

    def _error(self, index: int, reason: str) -> InputError:
        return InputError(f"{self.path}: result {index} of image {self.image_id!r}: {reason}")


class _Owner(msgspec.Struct, gc=False):
    image_id: int | float | str


def read_results(path: str | os.PathLike) -> Iterator[ImageResults]:
    """Yield the results image by image, from a JSON file or from the folder of a run.

    A file's records may come in any order. It is mapped, not loaded, and only one image's
    records are decoded at a time. A folder yields what its run has finished so far.
    """
    path = Path(path)
    if not path.is_dir():
        yield from _read_file(path)
        return
    shards = ResultShards(path)
    if not shards.index.exists():
        yield from _read_file(path / RESULTS_NAME)
        return
    planned = shards.planned()
    finished = [shard for shard in planned if shard.exists()]
    if len(finished) < len(planned):
        logger.warning("%s: only %d of %d images are done", path, len(finished), len(planned))
    for shard in finished:
        yield from _read_file(shard)


def pair_results(
    results: Iterable[ImageResults], annotations: Annotations
) -> Iterator[tuple[AnnotatedImage, ImageResults]]:
    """Yield each image's results with that image, and with their polygons as RLEs.

    A result without a mask, beside others that have one, gets an empty mask and is counted in
    the log. Results for images that are not listed are an error, at the end.
    """
    seen, unknown, left_out = set(), [], Counter[str]()
    for found in results:
        if (image := annotations.find(found.image_id)) is None:
            unknown.append(found.image_id)
        elif image.id in seen:
            raise InputError(f"{found.path}: image {image.id!r} has two sets of results")
        else:
            seen.add(image.id)
            if not image.height:
                image = image.of_size(*found._implied_size())
            yield image, found._with_rles(image, left_out)
    if unknown:
        shown = ", ".join(map(repr, unknown[:10])) + (", ..." if len(unknown) > 10 else "")
        raise InputError(f"{annotations.path} lacks {len(unknown)} images with results: {shown}")
    for what, count in (+left_out).items():
        logger.warning("The results for %s have %d %s", annotations.path, count, what)


def _read_file(path: Path) -> Iterator[ImageResults]:
    content = map_json(path, MAX_RESULTS_GB)
    try:
        ids = (owner.image_id for owner in msgspec.json.decode(content, type=list[_Owner]))
        stretches = [(key, len(list(same))) for key, same in groupby(ids)]
        texts = msgspec.json.decode(content, type=list[msgspec.Raw])
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a list of COCO results: {error}") from None
    groups: dict[int | float | str, list[msgspec.Raw]] = {}
    start = 0
    for key, count in stretches:
        groups.setdefault(key, []).extend(texts[start : start + count])
        start += count
    del stretches, texts
    decoder = msgspec.json.Decoder(Record, strict=False)  # numbers may be written as text
    for key, group in groups.items():
        try:
            records = list(map(decoder.decode, group))
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(f"{path}: a result of image {key!r}: {error}") from None
        yield ImageResults(path, records)
