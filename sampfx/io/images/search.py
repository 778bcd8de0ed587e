"""Find the photographs below folders. What sampfx has written there is none."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sampfx.errors import InputError
from sampfx.io.images import SUFFIXES, PathLike
from sampfx.io.ledger import FOLDER, PICTURES_FOLDER, RESULTS_NAME, SHARDS_FOLDER, Ledger
from sampfx.io.naming import natural_key, some_of

logger = logging.getLogger(__name__)

# What lies beside photographs, and is passed over without a word.
_SIDECARS = {".txt", ".json", ".xml", ".csv", ".yaml", ".yml", ".md", ".html", ".xmp", ".aae"}
_SIDECARS |= {".db", ".ini", ".log", ".py", ".pkl", ".cache", ".mat"}
# The pictures of `sampfx explain` have no notes, and nor have any files of sampfx 0.1.0.
_PICTURE = re.compile(r".+\.\w+\.(attention|refinement|boundaries)\.jpg")


def name_images(paths: Iterable[PathLike], exclude: PathLike | None = None) -> dict[str, Path]:
    """Collect the given files, and the images anywhere below the given folders.

    Args:
        paths: Files and folders. In folders, hidden files and sampfx's outputs are passed over,
            and other suffixes are counted in the log. Links are followed, to each folder once.
        exclude: A subfolder to pass over, such as that of the ground truth.

    Returns:
        Each file once, by its path from the deepest folder that holds all of `paths`. These names
        are distinct, so outputs named after them are too. They are in the order of `natural_key`,
        but for an order of `paths` that no shell would give.
    """
    given = _in_order([Path(os.path.abspath(path)) for path in paths])
    files: list[Path] = []
    others: list[Path] = []
    for path in given:
        if not os.path.lexists(path):
            raise InputError(f"{path}: no such file or folder")
        if not os.path.isdir(path):
            files.append(path)
            continue
        for file in _walk(path, None if exclude is None else _real(exclude)):
            if (suffix := file.suffix.lower()) in SUFFIXES:
                files.append(file)
            elif suffix not in _SIDECARS:
                others.append(file)
    passed = f"passed over {len(others)} files in other formats: {some_of(others)}"
    if not files:
        where = ", ".join(map(str, given))
        raise InputError(f"no images in {where}" + (f"; {passed}" if others else ""))
    base = os.path.commonpath([path if os.path.isdir(path) else path.parent for path in given])
    if others:
        logger.warning("%s: %s", base, passed)
    return {file.relative_to(base).as_posix(): file for file in files}


def find_images(paths: Iterable[PathLike], exclude: PathLike | None = None) -> list[Path]:
    """The files of `name_images`, without their names."""
    return list(name_images(paths, exclude).values())


def _in_order(given: list[Path]) -> list[Path]:
    """A shell expands `*.jpg` to 1, 10, 2, or in most locales to 10, 1, 2, which nobody means."""
    names = list(map(str, given))
    collated = [re.sub(r"[\W_]", "", name).casefold() for name in names]
    is_expanded = names == sorted(names) or collated == sorted(collated)
    return sorted(given, key=natural_key) if is_expanded else given


def _walk(folder: Path, skipped: Path | None) -> Iterator[Path]:
    root, seen = _real(folder), {skipped}
    written: set[Path] = set()

    def is_new(subfolder: Path) -> bool:
        target = _real(subfolder)
        # A link into the folder only repeats a part of it, and one above it would lead astray.
        around = target.is_relative_to(root) or root.is_relative_to(target)
        if target in seen or subfolder.name.startswith(".") or (around and subfolder.is_symlink()):
            return False
        seen.add(target)
        return True

    def warn(error: OSError) -> None:
        logger.warning("%s: passed over: %s", error.filename, error.strerror)

    for parent, subfolders, names in os.walk(folder, onerror=warn, followlinks=True):
        if FOLDER in subfolders:
            written.update(Ledger(parent).notes)
        if RESULTS_NAME in names or SHARDS_FOLDER in subfolders:
            seen.add(_real(Path(parent, PICTURES_FOLDER)))
        subfolders[:] = [n for n in sorted(subfolders, key=natural_key) if is_new(Path(parent, n))]
        pictures = set(filter(_PICTURE.fullmatch, names))
        ours = pictures | {name.replace(".boundaries.jpg", ".png") for name in pictures}
        for name in sorted(set(names) - ours, key=natural_key):
            if not name.startswith(".") and (file := Path(parent, name)) not in written:
                yield file


def _real(path: PathLike) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises for a link that loops
