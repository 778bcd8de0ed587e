"""The one place that decides which annotated image a result means.

A name says more than an id, which tools renumber. So where a result has a name, that decides.
"""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.annotations.image_folders import locate_images, split_of
from sampfx.io.naming import as_text

ResultId = int | float | str


class Pairing:
    """Finds the images of one annotation file.

    Args:
        folders: Those in which the results' photographs lay, if that is known.
    """

    def __init__(self, annotations: Annotations, folders: Sequence[Path] = ()) -> None:
        self.annotations = annotations
        self.folder = _parts(str(folders[0])) if len(folders) == 1 else []

    def find(self, image_id: ResultId, file_name: str | None = None) -> AnnotatedImage | None:
        """The image of a result, or None if it is not listed.

        Names agree if one ends with the other, as `a.jpg` and `val/a.jpg` do. Among several that
        agree equally well the id chooses, or else the folder. It is an error if neither can.
        """
        by_id = self.annotations.find(image_id)
        if not file_name:
            return by_id
        if by_id is not None and by_id.file_name == file_name:
            return by_id
        parts = _parts(file_name)
        namesakes = self._by_name.get(parts[-1], [])
        found = [image for other, image in namesakes if other == parts]
        if not found:
            shared = [(min(len(parts), len(other)), other, image) for other, image in namesakes]
            ends = [(n, image) for n, other, image in shared if other[-n:] == parts[-n:]]
            longest = max((n for n, _ in ends), default=0)
            found = [image for n, image in ends if n == longest]
        if any(image is by_id for image in found):
            return by_id
        if len(found) > 1:
            whole = [*self.folder, *parts]
            inside = [image for other, image in namesakes if whole[-len(other) :] == other]
            found = [image for image in found if any(image is item for item in inside)] or found
        if (image := self._only(found, file_name)) is not None:
            self._check_split(image, [*self.folder, *parts])
        return image

    def uses_stems(self, ids: Iterable[ResultId]) -> bool:
        """Whether these ids are no ids here, but all are names without a suffix.

        Ultralytics writes such ids, and makes a number of a name that is one.
        """
        ids = list(ids)
        return not all(map(self.annotations.find, ids)) and all(
            _stem_key(key) in self._by_stem for key in ids
        )

    def find_stem(self, image_id: ResultId) -> AnnotatedImage | None:
        return self._only(self._by_stem.get(_stem_key(image_id), []), str(image_id))

    def check_unlisted(self, image_id: ResultId, file_name: str | None) -> None:
        """Refuse a result that `find` does not know, if its id is that of another photograph."""
        if file_name and (other := self.annotations.find(image_id)) is not None:
            raise InputError(
                f"image {image_id!r} is {file_name} in the results, but {other.file_name} in "
                f"{self.annotations.path}, which lists no image of that name"
            )

    def _check_split(self, image: AnnotatedImage, parts: list[str]) -> None:
        """A run over train/ has the same bare names as the annotations of val/."""
        if (ours := _split(parts)) is None:
            return
        theirs = self._located.get(image.id) or _parts(image.file_name)
        if _split(theirs) not in (None, ours):
            raise InputError(
                f"the results are for {'/'.join(parts[-3:])}, but {self.annotations.path} means "
                + "/".join(theirs[-3:])
            )

    @cached_property
    def _located(self) -> dict[int | str, list[str]]:
        with suppress(InputError):  # scoring needs no photographs
            paths = zip(self.annotations.images, locate_images(self.annotations), strict=True)
            return {image.id: _parts(str(path)) for image, path in paths}
        return {}

    def _only(self, found: list[AnnotatedImage], name: str) -> AnnotatedImage | None:
        if len(found) > 1:
            both = " or ".join(f"{image.file_name} (id {image.id!r})" for image in found[:2])
            raise InputError(f"{self.annotations.path}: the results for {name} may mean {both}")
        return found[0] if found else None

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[list[str], AnnotatedImage]]]:
        index = defaultdict(list)
        for image in self.annotations.images:
            parts = _parts(image.file_name)
            index[parts[-1]].append((parts, image))
        return index

    @cached_property
    def _by_stem(self) -> dict[str, list[AnnotatedImage]]:
        index: dict[str, list[AnnotatedImage]] = defaultdict(list)
        for name, images in self._by_name.items():
            for key in {_stem_key(name), _stem_key(posixpath.splitext(name)[0])}:
                index[key] += [image for _, image in images]
        return index


def _parts(name: str) -> list[str]:
    plain = unicodedata.normalize("NFC", as_text(name)).replace("\\", "/")
    return [part for part in posixpath.normpath(plain).split("/") if part not in ("", "..")] or [""]


def _split(parts: list[str]) -> str | None:
    """That of val/1.jpg, and of val/images/1.jpg."""
    folders = [part for part in parts[:-1] if part != "images"]
    return split_of(folders[-1]) if folders else None


def _stem_key(key: ResultId) -> str:
    text = (
        unicodedata.normalize("NFC", key) if isinstance(key, str) else str(key).removesuffix(".0")
    )
    return text.lstrip("0") if text.isdecimal() else text
