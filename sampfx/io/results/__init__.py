"""The one door for proposals in COCO's result format: a JSON list of records.

`results.writing` writes them, and `shards` describes those of a run.
"""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage
from sampfx.io.annotations.outlines import read_polygons, to_rle
from sampfx.io.digests import file_digest
from sampfx.io.ledger import RESULTS_NAME, Ledger
from sampfx.io.limits import MAX_RESULTS_GB, MAX_SIDE, check_size
from sampfx.io.results.pairing import ResultId
from sampfx.io.results.shards import index_file, joined_size, read_index
from sampfx.io.results.writing import has_our_layout
from sampfx.io.text_files import map_json
from sampfx.ops.boxes import are_shares, upright
from sampfx.ops.masks.rle import RleError, decode
from sampfx.structures.masks import CompactMasks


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
    category_name: str | None = None  # `sampfx refine` states it, and the next
    annotation: int | None = None  # the position of the annotation that it has refined


@dataclass(frozen=True)
class Origin:
    """What is known of results as a whole.

    Attributes:
        files: Those that hold the records.
        lacks: The names of the photographs that their run could not do.
        photographs: The folders in which their run found the photographs.
        is_ours: sampfx wrote them, so category 1 means any object unless a record names it.
        lacks_unnamed: Their run could not do some photographs, and has no note of which.
        is_outrun: A later run into their folder is unfinished.
    """

    files: list[Path]
    lacks: Sequence[str] = ()
    photographs: Sequence[Path] = ()
    is_ours: bool = False
    lacks_unnamed: bool = False
    is_outrun: bool = False


@dataclass(frozen=True)
class ImageResults:
    """The N records of one image as the file states them, in its order. N is at least 1.

    Their masks can be decoded only once `pair_results` has found the image, and so its size.

    Attributes:
        ids: Those of all images in the file.
    """

    path: Path
    records: list[Record]
    ids: Sequence[ResultId]
    origin: Origin

    @property
    def file_name(self) -> str | None:
        return next((record.file_name for record in self.records if record.file_name), None)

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
        if are_shares(boxes[np.isfinite(boxes).all(axis=1)]):
            if masks is None:
                raise self._error(0, "its `bbox` must be in pixels, not in shares of the image")
            boxes[:] = np.nan
        if masks is not None:
            np.copyto(boxes, masks.boxes, where=np.isnan(boxes[:, :1]))
        if (missing := ~np.isfinite(boxes).all(axis=1)).any():
            raise self._error(int(missing.argmax()), "it has no `bbox` of x, y, width, height")
        return upright(boxes)

    def implied_size(self) -> tuple[int, int]:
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

    def with_rles(self, image: AnnotatedImage, left_out: Counter[str]) -> "ImageResults":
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
        return ImageResults(self.path, records, self.ids, self.origin)

    def _error(self, index: int, reason: str) -> InputError:
        return InputError(f"{self.path}: result {index} of image {self.image_id!r}: {reason}")


class _ImageId(msgspec.Struct, gc=False):
    image_id: int | float | str


def read_results(path: str | os.PathLike) -> Iterator[ImageResults]:
    """Yield the results image by image, from a JSON file or from the folder of a finished run.

    A file's records may come in any order. It is mapped, not loaded, and only one image's
    records are decoded at a time.
    """
    origin = find_origin(path)
    for file in origin.files:
        yield from _read_file(file, origin)


def find_origin(path: str | os.PathLike) -> Origin:
    """Decide which files a path to results means. A run that has never finished is an error."""
    path = Path(path)
    file = path / RESULTS_NAME if path.is_dir() else path
    if file.name != RESULTS_NAME:
        return Origin([file], is_ours=has_our_layout(file))
    index, ledger = index_file(file.parent), Ledger(file.parent)
    note = ledger.current(file)
    has_index = index.is_file()
    try:
        planned = read_index(file.parent) if has_index else []
    except InputError:
        if not file.exists():
            raise
        planned = []  # not even a damaged index hides a finished result
    done = [shard for shard in planned if shard.exists()]
    if has_index and not file.exists():
        if len(done) < len(planned):
            raise InputError(
                f"{file.parent}: its run is unfinished, with {len(done)} of {len(planned)} images "
                "done; run the same command again to go on"
            )
        return Origin(done, is_ours=True)
    is_joined = note is not None and has_index and note.key == file_digest(index)
    is_open = len(done) < len(planned) and not is_joined
    # An edit neither brings a missing photograph's results, nor moves the photographs.
    if (note := ledger.latest(file)) is None:  # of another tool, or of sampfx 0.1.0
        is_short = is_open and file.stat().st_size == joined_size(done)
        return Origin([file], (), (), has_our_layout(file), is_short, is_open and not is_short)
    # The shards of a long run say the same as their join, in far less memory.
    files = done if is_joined and done and len(done) == len(planned) else [file]
    folders = [Path(os.fsdecode(folder)) for folder in note.photographs]
    is_ours = note.owner == "propose" or has_our_layout(file)
    return Origin(files, [*map(os.fsdecode, note.lacks)], folders, is_ours, is_outrun=is_open)


def _read_file(path: Path, origin: Origin) -> Iterator[ImageResults]:
    content = map_json(path, MAX_RESULTS_GB)
    try:
        ids = (item.image_id for item in msgspec.json.decode(content, type=list[_ImageId]))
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
    keys = list(groups)
    for key, group in groups.items():
        try:
            records = list(map(decoder.decode, group))
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(f"{path}: a result of image {key!r}: {error}") from None
        # Results of two runs, put together, may use one id for two photographs.
        if len(names := dict.fromkeys(r.file_name for r in records if r.file_name)) > 1:
            parts = ([r for r in records if r.file_name == name] for name in (*names, None, ""))
            yield from (ImageResults(path, part, keys, origin) for part in parts if part)
        else:
            yield ImageResults(path, records, keys, origin)
