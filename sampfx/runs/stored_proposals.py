"""A photograph's proposals before any choice among them, so that another one costs no model."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sampfx.errors import InputError
from sampfx.io.atomic import PARTIAL, atomic_file
from sampfx.io.ledger import FOLDER
from sampfx.structures.masks import CompactMasks

_NAME = re.compile(r"[0-9a-f]{32}\.json")


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    size: tuple[int, int]
    boxes: list[tuple[float, float, float, float]]
    scores: list[float]
    masks: list[dict[str, Any]]
    labels: list[int] | None
    classes: tuple[str, ...]
    category_ids: tuple[int | str, ...]
    threshold: float | None
    object_scores: list[float] | None = None


class StoredProposals:
    """A cache in an output folder. A key is a digest of everything that decides the proposals."""

    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER / "proposals"

    def read(self, key: str) -> dict[str, Any] | None:
        """The fields of `Proposals`; None if they are missing or damaged."""
        try:
            stored = msgspec.json.decode(self._file(key).read_bytes(), type=_Stored)
            masks = CompactMasks.from_rles(stored.masks, *stored.size)
        except (OSError, msgspec.DecodeError, InputError):
            return None
        wholes = stored.object_scores
        return {
            "boxes": np.array(stored.boxes, np.float32).reshape(-1, 4),
            "scores": np.array(stored.scores, np.float32),
            "compact": masks,
            "labels": None if stored.labels is None else np.array(stored.labels, np.int64),
            "classes": stored.classes,
            "category_ids": stored.category_ids,
            "threshold": stored.threshold,
            "object_scores": None if wholes is None else np.array(wholes, np.float32),
        }

    def write(self, key: str, found: Any) -> None:
        stored = _Stored(
            (found.compact.height, found.compact.width),
            found.boxes.tolist(),
            found.scores.tolist(),
            found.compact.to_rles(),
            None if found.labels is None else found.labels.tolist(),
            found.classes,
            found.category_ids,
            None if found.threshold is None else float(found.threshold),
            None if found.object_scores is None else found.object_scores.tolist(),
        )
        with atomic_file(self._file(key)) as file:
            file.write(msgspec.json.encode(stored))

    def keep(self, keys: Iterable[str]) -> None:
        """Delete all others."""
        kept = set(map(self._file, keys))
        for file in self.folder.glob("*"):
            if file not in kept and (_NAME.fullmatch(file.name) or file.name.endswith(PARTIAL)):
                file.unlink()

    def _file(self, key: str) -> Path:
        return self.folder / f"{key[:32]}.json"
