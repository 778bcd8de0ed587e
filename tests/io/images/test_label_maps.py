import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from sampfx.errors import InputError
from sampfx.io.images.label_maps import (
    find_map,
    read_instance_map,
    read_label_maps,
    write_label_map,
)

LABELS = np.arange(12).reshape(3, 4) // 2


def test_sixteen_bits_survive(tmp_path):
    write_label_map(LABELS * 13107, tmp_path / "a.png")
    np.testing.assert_array_equal(read_label_maps(tmp_path / "a.png"), [LABELS * 13107])
    with pytest.raises(InputError, match="65535"):
        write_label_map(LABELS * 13108, tmp_path / "a.png")


def test_palette_gives_indices_and_colours_give_regions(tmp_path):
    indexed = Image.fromarray(LABELS.astype(np.uint8))
    indexed.putpalette([0, 0, 0, 9, 0, 0, 0, 9, 0, 0, 0, 9, 9, 9, 0, 255, 255, 255])
    indexed.save(tmp_path / "palette.png")
    np.testing.assert_array_equal(read_label_maps(tmp_path / "palette.png"), [LABELS])
    indexed.convert("RGBA").save(tmp_path / "colours.PNG")
    (labels,) = read_label_maps(tmp_path / "colours.PNG")
    assert labels.min() >= 0
    assert len(np.unique(labels)) == len(set(zip(labels.flat, LABELS.flat, strict=True))) == 6


def test_csv_with_byte_order_mark_floats_and_unknown(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'\xef\xbb\xbf1.0, -1,"2"\r\n')
    assert read_label_maps(tmp_path / "a.csv")[0].tolist() == [[1, -1, 2]]


def test_bsds_file_gives_every_annotator(tmp_path):
    cells = np.empty((1, 2), object)
    cells[0] = [{"Segmentation": (LABELS + n).astype(np.uint16)} for n in range(2)]
    savemat(tmp_path / "a.mat", {"groundTruth": cells})
    np.testing.assert_array_equal(read_label_maps(tmp_path / "a.mat"), [LABELS, LABELS + 1])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", text) for text in (b"", b"1,2\n3", b"0.5,1", b"nan,1", b"x,y", b"#N/A\n1")]
    + [("a.png", b"\x89PNG"), ("a.mat", b"MATLAB"), ("a.txt", b"1")],
)
def test_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_label_maps(tmp_path / name)


def test_find_map_prefers_the_longest_match(tmp_path):
    (tmp_path / "left").mkdir()
    for name in ("a.csv", "a.jpg.png", "left/a.png"):
        (tmp_path / name).touch()
    assert find_map(tmp_path, "photos/left/a.jpg") == tmp_path / "left/a.png"
    assert find_map(tmp_path, "photos/a.jpg") == tmp_path / "a.jpg.png"
    assert find_map(tmp_path, "photos/a.webp") == tmp_path / "a.csv"
    with pytest.raises(InputError, match=r"b\.jpg"):
        find_map(tmp_path, "photos/b.jpg")


OBJECTS = np.zeros((12, 16), np.uint8)
OBJECTS[:4, :5], OBJECTS[6:9, 3:6], OBJECTS[5:11, 9:14] = 1, 2, 3
RED, GREEN, BLACK, WHITE = (200, 0, 0), (0, 200, 0), (0, 0, 0), (255, 255, 255)


def assert_holds(path, expected):
    """The same ground and the same objects, under any numbers."""
    found = read_instance_map(path)
    np.testing.assert_array_equal(found > 0, expected > 0)
    pairs = set(zip(found.flat, expected.flat, strict=True))
    assert len(pairs) == len(np.unique(found)) == len(np.unique(expected))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16, np.int32, np.float32])
def test_an_inverting_table_changes_no_label(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", stored := OBJECTS.astype(dtype), photometric="miniswhite")
    np.testing.assert_array_equal(read_label_maps(tmp_path / "a.tif"), [stored])
    np.testing.assert_array_equal(read_instance_map(tmp_path / "a.tif"), stored)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_nor_does_it_in_lzw_compression(tmp_path, dtype):
    Image.fromarray(OBJECTS.astype(dtype)).save(tmp_path / "a.tif", compression="tiff_lzw")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["PhotometricInterpretation"].overwrite(0)
    np.testing.assert_array_equal(read_instance_map(tmp_path / "a.tif"), OBJECTS)


def test_a_colour_table_of_sixteen_bits_changes_no_label(tmp_path):
    table = np.random.default_rng(0).integers(0, 2**16, (3, 2**16), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stored := OBJECTS * np.uint16(300), colormap=table)
    np.testing.assert_array_equal(read_instance_map(tmp_path / "a.tif"), stored)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(
    "colours",
    [
        [WHITE, RED, GREEN, (0, 0, 200)],
        [WHITE, RED, BLACK, GREEN],
        [BLACK, RED, WHITE, GREEN],
        [(68, 1, 84), (49, 104, 142), (53, 183, 121), (253, 231, 37)],
        [(*WHITE, 255), (*RED, 255), (*BLACK, 255), (*GREEN, 255)],
        [(*BLACK, 0), (*RED, 255), (*BLACK, 255), (*WHITE, 255)],
        [(*BLACK, 0), (*RED, 0), (*WHITE, 0), (*GREEN, 0)],
        [255, 50, 100, 150],
    ],
)
def test_the_ground_of_a_picture_is_no_object(tmp_path, colours, suffix):
    Image.fromarray(np.uint8(colours)[OBJECTS]).save(tmp_path / f"a.{suffix}")
    assert_holds(tmp_path / f"a.{suffix}", OBJECTS)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("ground", [0, 2])
def test_the_ground_of_a_palette_may_have_any_index(tmp_path, ground, suffix):
    picture = Image.fromarray((OBJECTS + ground) % 4)
    picture.putpalette(np.roll(np.uint8([WHITE, BLACK, RED, GREEN]), ground, axis=0).tobytes())
    picture.save(tmp_path / f"a.{suffix}")
    assert_holds(tmp_path / f"a.{suffix}", OBJECTS)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_a_white_object_may_fill_most_of_a_binary_mask(tmp_path, mode):
    Image.fromarray(OBJECTS == 0).convert(mode).save(tmp_path / "a.png")
    assert_holds(tmp_path / "a.png", OBJECTS == 0)


def test_a_white_picture_has_no_object_and_regions_that_tile_one_leave_no_ground(tmp_path):
    Image.new("RGB", (4, 3), WHITE).save(tmp_path / "a.png")
    assert not read_instance_map(tmp_path / "a.png").any()
    Image.fromarray(np.uint8([RED, GREEN])[LABELS % 2]).save(tmp_path / "a.png")
    assert_holds(tmp_path / "a.png", LABELS % 2 + 1)
