"""Write proposals in COCO's result format: a JSON list of records."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from sampfx.io.atomic import atomic_file
from sampfx.io.naming import as_text
from sampfx.structures.masks import CompactMasks

_OUR_START = re.compile(
    rb'\[(\]\n|\{"image_id":[^,]+,"file_name":"([^"\\]|\\.)*","category_id":1,"score":[^,]+,"bbox":)'
)


def to_records(
    image_id: int | str,
    file_name: str,
    scores: ArrayLike,
    masks: CompactMasks | None,
    boxes: ArrayLike | None = None,
) -> list[dict[str, Any]]:
    """Make one image's records, of category 1. (N, 4) xyxy `boxes` default to the masks' own."""
    corners = masks.boxes if boxes is None and masks is not None else boxes
    xywh = np.asarray(corners).astype(np.float64).reshape(-1, 4)
    xywh[:, 2:] -= xywh[:, :2]
    name = as_text(file_name)
    records: list[dict[str, Any]] = [
        {"image_id": image_id, "file_name": name, "category_id": 1, "score": s, "bbox": box}
        for s, box in zip(np.asarray(scores).tolist(), xywh.tolist(), strict=True)
    ]
    if masks is not None:
        for record, rle in zip(records, masks.to_rles(), strict=True):
            record["segmentation"] = rle
    return records


def write_results(path: str | os.PathLike, images: Iterable[Sequence[dict[str, Any]]]) -> None:
    """Write each image's records as they come. A failure leaves an earlier file as it was."""
    with atomic_file(path) as file:
        join_lists(map(encode_records, images), file)


def encode_records(records: Sequence[dict[str, Any]]) -> bytes:
    return json.dumps(records, separators=(",", ":"), allow_nan=False).encode()


def join_lists(lists: Iterable[bytes], file: BinaryIO) -> None:
    """Write the items of JSON lists as one list, without decoding them."""
    file.write(b"[")
    separator = b""
    for text in lists:
        if items := text.strip()[1:-1]:
            file.writelines([separator, items])
            separator = b",\n"
    file.write(b"]\n")


def has_our_layout(path: Path) -> bool:
    """Whether a file starts, byte for byte, as sampfx writes proposals."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_OUR_START.match(file.read(2**16)))
