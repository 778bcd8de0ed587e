"""Write one annotation file for an annotated training set and folders of unlabelled photographs.

The unlabelled ones get no objects: the teacher's are kept apart, as model labels.
"""

import argparse
import json
from pathlib import Path

from PIL import Image

from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.atomic import atomic_file

# Above COCO's ids.
FIRST_ID = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="a COCO file")
    parser.add_argument("unlabelled", type=Path, help="a folder with JPEG files at any depth")
    parser.add_argument("output", type=Path, help="the COCO file to write")
    arguments = parser.parse_args()
    listed = json.loads(arguments.annotations.read_bytes())
    paths = locate_images(read_annotations(arguments.annotations), [])
    for image, path in zip(listed["images"], paths, strict=True):
        image["file_name"] = str(path.resolve())
    for key, path in enumerate(sorted(arguments.unlabelled.resolve().rglob("*.jpg")), FIRST_ID):
        with Image.open(path) as photograph:
            size = {"width": photograph.width, "height": photograph.height}
        listed["images"].append({"id": key, "file_name": str(path), **size})
    with atomic_file(arguments.output) as stream:
        stream.write(json.dumps(listed).encode())


if __name__ == "__main__":
    main()
