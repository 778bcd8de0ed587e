"""The lists of class names that lie beside YOLO labels and label maps."""

from pathlib import Path
from typing import Any

import yaml

from sampfx.errors import InputError
from sampfx.io.images import naming_errors
from sampfx.io.text_files import read_text

LISTS = ("classes.txt", "obj.names", "labels/classes.txt", "labelmap.txt", "class_names.txt")


def find_class_list(folder: Path) -> Path | None:
    """In a data set's folder, or in the one above, where it lies if `folder` is one split."""
    for place in (folder, folder.parent):
        own = sorted(place.glob("[!.]*.y*ml")) if place is folder else []
        for path in (place / "data.yaml", *own, *(place / name for name in LISTS)):
            if path.is_file() and (path.suffix in (".txt", ".names") or "names" in _settings(path)):
                return path
    return None


def read_class_list(path: Path) -> dict[int, str]:
    """The name of each number: from `names` of a YAML file, or from a line each, counted from 0.

    A line such as `cat:128,0,0::`, of CVAT's `labelmap.txt`, also names that colour, under the
    number that `read_label_maps` gives it.
    """
    if path.suffix.lower() in (".yaml", ".yml"):
        settings = _settings(path)
        if "kpt_shape" in settings:
            raise InputError(f"{path}: these labels hold key points, not outlines")
        with naming_errors(path):
            names = settings["names"]
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(key): str(name) for key, name in pairs}
    lines = [line.strip() for line in read_text(path).splitlines()]
    if path.name != "labelmap.txt":
        return {number: line for number, line in enumerate(lines) if line}
    rows = [line.split(":") for line in lines if line and not line.startswith("#")]
    with naming_errors(path):
        colours = {
            int.from_bytes(map(int, row[1].split(",")), "little"): row[0]
            for row in rows
            if len(row) > 1 and row[1]
        }
    return dict(enumerate(row[0] for row in rows)) | colours


def _settings(path: Path) -> dict[str, Any]:
    text = read_text(path)
    with naming_errors(path):
        # As text: otherwise a class called "no" would be False, and "007" would be 7.
        content = yaml.load(text, yaml.BaseLoader)
    return content if isinstance(content, dict) else {}
