"""Small text files, such as labels and lists of names."""

import json

from sampfx.io.images import PathLike, naming_errors
from sampfx.io.limits import MAX_LABEL_MAP_GB, open_within


def read_text(path: PathLike) -> str:
    """In any Unicode encoding, like the JSON files."""
    with naming_errors(path), open_within(path, MAX_LABEL_MAP_GB) as file:
        return (content := file.read()).decode(json.detect_encoding(content))
