"""Folders with one mask file for each object, read as COCO annotations. Masks may overlap."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sampfx.errors import InputError
from sampfx.io.annotations.conversion import Conversion
from sampfx.io.annotations.instance_maps import IMAGE_FOLDERS, MAP_FOLDERS, instance_records
from sampfx.io.images import SUFFIXES, PathLike, read_image
from sampfx.io.images.label_maps import read_instance_map
from sampfx.io.images.map_names import MAP_ENDING
from sampfx.io.images.search import find_images
from sampfx.io.naming import natural_key


def read_object_masks(folder: PathLike, classes: Sequence[str] = ()) -> Conversion:
    """`images/NAME.jpg` has `masks/NAME/*.png`, or `masks/*.png` if it is alone in `images/`.

    Such pairs of folders may lie anywhere below `folder`, as in the 2018 Data Science Bowl. A mask
    in a further subfolder has that subfolder's name as its class.

    Args:
        classes: The one name of all other objects.
    """
    if len(classes) > 1:
        raise InputError("for several classes, put the masks of each in a subfolder of its name")
    found = Conversion(Path(os.path.abspath(folder)))
    ids: dict[str, int] = {}
    for path, masks in _mask_folders(found.root).items():
        size, records = read_image(path).shape[:2], []
        for file in _mask_files(masks):
            labels = read_instance_map(file)
            found.add_map(file, labels.shape, path, size)
            if len(objects := instance_records(labels)) > 1:
                raise InputError(
                    f"{file} has {len(objects)} values, but an object's mask must have one"
                )
            kind = file.parent.name if file.parent != masks else (*classes, "object")[0]
            records += [o | {"category_id": ids.setdefault(kind, len(ids) + 1)} for o in objects]
        found.add(path, size, records)
    found.categories = {key: name for name, key in ids.items()}
    return found


def holds_object_masks(root: Path) -> bool:
    """Whether each photograph has a folder of masks, which are not named as its label map is."""
    with suppress(InputError):
        files = {path: _mask_files(masks) for path, masks in _mask_folders(root).items()}
        named = (
            MAP_ENDING.sub("", file.stem) in (path.stem, path.name)
            for path, own in files.items()
            for file in own
        )
        return max(map(len, files.values())) > 1 and not any(named)
    return False


def _mask_folders(root: Path) -> dict[Path, Path]:
    """Each photograph below `root`, with the folder of its masks."""
    homes = {path: home for path in find_images([root]) if (home := _image_folder(path, root))}
    if not homes:
        raise InputError(f"{root}: no photograph lies in a folder called images")
    counts, found, tops = Counter(homes.values()), {}, set()
    for path, home in homes.items():
        beside = [home.with_name(name) for name in MAP_FOLDERS]
        tops.add(top := next(filter(Path.is_dir, beside), beside[0]))
        own = top / path.relative_to(home)
        places = [own, own.with_suffix(""), *[top] * (counts[home] == 1)]
        if (masks := next(filter(Path.is_dir, places), None)) is None:
            raise InputError(
                f"{places[-1]}: no such folder of masks for {path}; "
                "a photograph without objects needs an empty one"
            )
        found[path] = masks
    if len(used := set(found.values())) < len(found):
        shared = Counter(found.values()).most_common(1)[0][0]
        raise InputError(f"{shared} may belong to several photographs of that name; rename them")
    for top in sorted(tops - used):
        if strays := [file for file in _mask_files(top) if used.isdisjoint(file.parents)]:
            raise InputError(f"{strays[0]}: no photograph has the name of this mask's folder")
    return found


def _image_folder(path: Path, root: Path) -> Path | None:
    """The nearest `images` above a file, unless a folder of masks is nearer."""
    for parent in path.relative_to(root).parents:
        if parent.name in (*IMAGE_FOLDERS, *MAP_FOLDERS):
            return root / parent if parent.name in IMAGE_FOLDERS else None
    return None


def _mask_files(folder: Path) -> list[Path]:
    """Pictures in any format, so that a JPEG is named as no mask rather than passed over."""
    files = (file for file in folder.rglob("[!.]*") if file.suffix.lower() in SUFFIXES)
    return sorted(files, key=natural_key)
