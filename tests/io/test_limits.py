"""What is too large is refused before it is loaded. The large files here are sparse."""

import json
import struct
import sys
import zlib

import pytest
from PIL import Image

# Tries each file with little memory and processor time, and prints the errors.
CAPPED = """
import json, resource, sys
from sampfx.errors import InputError
from sampfx.io.annotations import read_annotations
from sampfx.io.images import read_image
from sampfx.io.images.label_maps import read_label_maps
from sampfx.io.results.paired import pair_results
from sampfx.io.results import read_results
from sampfx.ops.masks.rle import decode

def read_masks(path):
    for image, found in pair_results(read_results(path), read_annotations("listed.json", "none")):
        found.masks(image.height, image.width)

decode([[1]], 1, 1)  # compiles
used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 100 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(0)[:2])) + 5,) * 2)
for function, path in json.loads(sys.argv[1]):
    try:
        globals()[function](path)
        print(path, "was read")
    except InputError as error:
        print(error)
"""
IMAGE = {"id": 1, "file_name": "a.png", "height": 10_000, "width": 20_000}
ZIGZAG = [0, 0, 19_000, 9_000] * 20_000
FULL = {"size": [10_000, 20_000], "counts": [0, 200_000_000]}


def png(width, height):
    def write(path):
        Image.new("L", (1, 1)).save(path)
        data = path.read_bytes()
        header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
        path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])

    return write


def sparse(start, gigabytes):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(int(gigabytes * 10**9))

    return write


def text(content):
    return lambda path: path.write_text(json.dumps(content))


def annotations(outline=None, **image):
    objects = [{"image_id": 1, "segmentation": outline}]
    return text({"images": [IMAGE | image], "annotations": objects})


def results(outline, count=1):
    return text([{"image_id": 1, "score": 1, "segmentation": outline}] * count)


CASES = [
    ("read_image", "large.png", png(14_200, 14_200), "200 megapixels"),
    ("read_image", "huge.png", png(60_000, 60_000), "200 megapixels"),
    ("read_image", "long.png", png(1, 10**8), "side of more than 1,000,000"),
    ("read_image", "roomy.png", png(14_000, 14_000), "too large for the memory"),
    ("read_image", "heavy.webp", sparse(b"RIFF\xff\xff\xff\xffWEBPVP8 ", 4.1), "limit of 4 GB"),
    ("read_label_maps", "map.png", png(60_000, 60_000), "200 megapixels"),
    ("read_label_maps", "map.csv", sparse(b"1,2", 1.1), "limit of 1 GB"),
    ("read_annotations", "heavy.json", sparse(b"{", 8.1), "limit of 8 GB"),
    ("read_annotations", "video.json", sparse(b"\0\0\0 ftyp", 7), "not a COCO or LVIS"),
    ("read_annotations", "swapped.json", sparse(b"[{", 7), "not a COCO or LVIS"),
    ("read_annotations", "image.json", annotations(width=20_001), "200 megapixels"),
    ("read_annotations", "far.json", annotations([[0, 0, 0, 1, 1e9, 1]]), "far outside"),
    ("read_annotations", "zigzag.json", annotations([ZIGZAG]), "longer than 5,000,000"),
    ("read_masks", "heavy-results.json", sparse(b"[{", 129), "limit of 128 GB"),
    ("read_masks", "video-results.json", sparse(b"\0\0\0 ftyp", 7), "not a list of COCO"),
    ("read_masks", "zigzag-results.json", results([ZIGZAG]), "longer than 5,000,000"),
    ("read_masks", "full-results.json", results(FULL, 1000), "more than 8 GB"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and sparse files")
def test_each_limit_holds_within_100_megabytes_and_5_seconds(tmp_path, run_python):
    annotations()(tmp_path / "listed.json")
    for _, name, write, _ in CASES:
        write(tmp_path / name)
    calls = json.dumps([case[:2] for case in CASES])

    lines = run_python("-c", CAPPED, calls, cwd=tmp_path).splitlines()

    for line, (_, name, _, reason) in zip(lines, CASES, strict=True):
        assert line.startswith(f"{name}: ") and reason in line
        (tmp_path / name).unlink()  # a copy of the folder might not keep them sparse
