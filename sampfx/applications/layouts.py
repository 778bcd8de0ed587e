"""MinneApple and ROBUST-MIS, which number the objects of each photograph in a PNG."""

from collections.abc import Callable, Iterator
from pathlib import Path

from sampfx.errors import InputError
from sampfx.io.annotations.conversion import Conversion
from sampfx.io.annotations.instance_maps import instance_records
from sampfx.io.images import PathLike, read_image
from sampfx.io.images.label_maps import read_instance_map
from sampfx.io.images.search import find_images
from sampfx.io.naming import natural_key

# A photograph with its instance map, or with None if it shows no object.
Pairs = Iterator[tuple[Path, Path | None]]


def minneapple_pairs(folder: Path) -> Pairs:
    """`images/NAME.png` has `masks/NAME.png`, as in MinneApple's `detection/train`."""
    for image in find_images([folder / "images"]):
        instances = folder / "masks" / f"{image.stem}.png"
        if not instances.is_file():
            raise InputError(f"{instances}: no such instance map for {image.name}")
        yield image, instances


def robust_mis_pairs(folder: Path) -> Pairs:
    """Each frame's folder has `raw.png`, and `instrument_instances.png` if it shows any."""
    for image in sorted(folder.rglob("raw.png"), key=natural_key):
        instances = image.with_name("instrument_instances.png")
        yield image, instances if instances.is_file() else None


LAYOUTS: dict[str, tuple[Callable[[Path], Pairs], str]] = {
    "minneapple": (minneapple_pairs, "apple"),
    "robust-mis": (robust_mis_pairs, "instrument"),
}


def read_layout(layout: str, folder: PathLike) -> Conversion:
    find_pairs, category = LAYOUTS[layout]
    found = Conversion(Path(folder).resolve(), categories={1: category})
    for image, instances in find_pairs(found.root):
        if instances is None:
            found.add(image, read_image(image).shape, ())
            continue
        labels = read_instance_map(instances)
        found.inputs.append(instances)
        found.add(image, read_image(image, labels.shape).shape, instance_records(labels))
    return found
