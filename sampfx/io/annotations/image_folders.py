"""The one place that decides which file an image of an annotation file is.

One folder and one spelling serve the whole list. They are not chosen by which is the most complete,
or a missing photograph would turn all the others into their namesakes elsewhere.
"""

import filecmp
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path, PurePosixPath

from sampfx.errors import ImagesNotFoundError, InputError
from sampfx.io.annotations import Annotations
from sampfx.io.images import PathLike, read_image

PROBES = 50  # images that are looked for in each possible place

# A file called masks.json does not mean that its photographs are in masks/.
_NO_PHOTOGRAPHS = {"annotations", "labels", "masks"}
_SPLIT = "(train|val|test)(?:ing|id|idation)?"


def locate_images(annotations: Annotations, folders: Sequence[PathLike] = ()) -> list[Path]:
    """Give the path of every image, in the order of `annotations.images`.

    Args:
        annotations: Its file names may start with folders that `folders` already end with.
        folders: Where the images are. By default they are looked for in the annotation file's
            folder, in the one above, and in the subfolders of both.

    Returns:
        Paths that may not all exist. It is an `ImagesNotFoundError` if none does, and an
        `InputError` if a name may mean two photographs.
    """
    places = [Path(os.path.abspath(folder)) for folder in folders]
    for place in places:
        if not place.is_dir():
            raise InputError(f"{place}: no such folder of images")
    names = [image.file_name for image in annotations.images]
    try:
        paths = _within(places, names) if places else _near(annotations.path, names)
    except InputError as error:
        raise InputError(f"{annotations.path}: {error}") from None
    if paths is None:
        where = f"in {', '.join(map(str, places))}" if places else "near it; name their folder"
        message = f"{annotations.path}: its images, such as {names[0]}, are not {where}"
        raise ImagesNotFoundError(message)
    return paths


def split_of(folder: str) -> str | None:
    """The one of "train", "val" and "test" that a folder's name such as `val2017` stands for."""
    match = re.fullmatch(rf"(?:images[-_])?{_SPLIT}[-_]?(?:\d*|images|set)", folder.lower())
    return match[1] if match else None


def with_sizes(annotations: Annotations, paths: Sequence[Path]) -> Annotations:
    """Take the sizes that the file does not give from the photographs at `paths`."""
    images = [
        image if image.height else image.of_size(*read_image(path).shape[:2])
        for image, path in zip(annotations.images, paths, strict=True)
    ]
    return replace(annotations, images=images)


def _split_in(stem: str) -> str | None:
    """Likewise for a file's name, such as `instances_val2017`."""
    words = set(re.findall(rf"(?<![a-z]){_SPLIT}(?![a-z])", stem.lower()))
    return words.pop() if len(words) == 1 else None


def _within(places: list[Path], names: list[str]) -> list[Path] | None:
    paths = [_only(places, name) for name in names]
    if any(map(os.path.isfile, paths)):
        return paths
    stated = {PurePosixPath(name).parent.name for name in names} - {""}
    homes = {key: [place for place in places if place.name == key] for key in stated}
    if any(homes.values()):  # given val/, train/1.jpg is beside it, and is not val/1.jpg
        beside = {key: [place.parent / key for place in places] for key in stated}
        homes = {key: own or [*filter(Path.is_dir, beside[key])] for key, own in homes.items()}
    others = places if _bare(names) else []
    for n, name in enumerate(map(PurePosixPath, names)):
        if folders := homes.get(name.parent.name) or others:
            paths[n] = _only(folders, name.name)
    return paths if any(map(os.path.isfile, paths)) else None


def _near(file: Path, names: list[str]) -> list[Path] | None:
    here = Path(os.path.abspath(file)).parent
    parents = [here, here.parent, here / "images", here.parent / "images"]
    below = [path for parent in parents for path in sorted(parent.glob("*")) if os.path.isdir(path)]
    nearby = list(dict.fromkeys([*parents, *below]))
    split = _split_in(file.stem) or split_of(here.name)
    splits = {folder: split_of(folder.name) for folder in nearby}
    # val.json may be a part of train/, but not if there is a val/.
    allowed = [f for f in nearby if split not in splits.values() or splits[f] in (None, split)]
    allowed = allowed if split else nearby
    named = [folder for folder in allowed if _is_named_in(folder.name, file.stem)]
    alike = [folder for folder in allowed if split and splits[folder] == split]
    own = [] if here.name.lower() in _NO_PHOTOGRAPHS else [here, here / "images"]
    for spelling in (names, _bare(names)):
        if spelling is None:
            continue
        probes = spelling[:: -(-len(spelling) // PROBES)]
        found = {folder: _probe(folder, probes) for folder in nearby}
        for group in (named, alike, own, allowed):
            if holders := {folder: found[folder] for folder in group if found[folder]}:
                folder = _sole_holder(holders, here)
                _check_spelling(folder, names, spelling)
                return [_existing(folder, name) for name in spelling]
    return None


def _is_named_in(folder: str, stem: str) -> bool:
    pattern = rf"(?<![^\W_]){re.escape(folder)}(?![^\W_])"
    return folder not in _NO_PHOTOGRAPHS and bool(folder and re.search(pattern, stem))


def _check_spelling(folder: Path, names: list[str], spelling: list[str]) -> None:
    """Without its folder, val/1.jpg must not become train/1.jpg."""
    stated = {split_of(PurePosixPath(name).parent.name) for name in names} - {None}
    if spelling is not names and stated and split_of(folder.name) not in {None, *stated}:
        raise InputError(f"{names[0]} is not near it, though its name is in {folder}")


def _sole_holder(holders: dict[Path, dict[str, Path]], here: Path) -> Path:
    """The folder with the most images. Others may only hold links to them, or a few copies."""
    best = max(holders, key=lambda folder: len(holders[folder]))
    for folder, files in holders.items():
        is_part = len(files) < len(holders[best])
        if is_part and best.is_relative_to(here) and not folder.is_relative_to(here):
            continue  # another project, which uses some of the names
        for name in files.keys() & holders[best].keys():
            pair = files[name], holders[best][name]
            if not (os.path.samefile(*pair) or (is_part and filecmp.cmp(*pair, shallow=False))):
                raise InputError(f"both {best} and {folder} hold its images; name the folder")
    return best


def _bare(names: list[str]) -> list[str] | None:
    """The names without their folders, if they have any and stay distinct."""
    bare = [name.rpartition("/")[2] for name in names]
    return bare if bare != names and len(set(bare)) == len(set(names)) else None


def _probe(folder: Path, names: list[str]) -> dict[str, Path]:
    paths = {name: _existing(folder, name) for name in names}
    return {name: path for name, path in paths.items() if os.path.isfile(path)}


def _only(folders: list[Path], name: str) -> Path:
    """The file in the one folder that has it, or else where it would be in the first."""
    options = [_existing(folder, name) for folder in folders]
    found = [path for path in options if os.path.isfile(path)]
    for first, second in combinations(found, 2):
        if not os.path.samefile(first, second):
            raise InputError(f"an image may be both {first} and {second}; name one folder")
    return (found or options)[0]


def _existing(folder: Path, name: str) -> Path:
    # macOS writes an accent as a character of its own, and Linux tells the two spellings apart.
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    paths = [folder / spelling for spelling in dict.fromkeys(spellings)]
    return next((path for path in paths if os.path.isfile(path)), paths[0])
