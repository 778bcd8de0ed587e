"""Reading RLEs that other tools wrote, or damaged. Round trips are in structures/test_masks.py."""

import pickle

import numpy as np
import pytest
from numba import njit
from pycocotools import mask as coco_mask

from sampfx.ops.masks import bitmasks, rle
from sampfx.ops.masks.rle import RleError
from sampfx.structures.masks import CompactMasks


def read(counts, size=(3, 4)):
    return CompactMasks.from_rles([{"size": list(size), "counts": counts}])


def slow_runs(text):
    """The runs of a compressed text, or None if it breaks the format."""
    runs, groups = [], []
    for group in (ord(character) - 48 for character in text):
        groups.append(group)
        if not 0 <= group < 64 or len(groups) > rle.MAX_GROUPS:
            return None
        if group < 32:
            value = sum(g % 32 * 32**i for i, g in enumerate(groups))
            value -= 32 ** len(groups) if group >= 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            groups = []
    return None if groups else runs


def slow_mask(runs, size):
    return np.repeat(np.arange(len(runs)) % 2, runs).reshape(size, order="F")


@pytest.fixture(scope="module")
def bounds_checked():
    """Swap the kernels for copies that raise on any access out of bounds."""
    with pytest.MonkeyPatch.context() as patch:
        for module, name in [
            (bitmasks, "fill_rows"),
            (rle, "fill_rows"),
            (rle, "_paint"),
            (rle, "_parse"),
            (rle, "column_edges"),
            (rle, "_write_number"),
            (rle, "_encode"),
        ]:
            patch.setattr(module, name, njit(boundscheck=True)(getattr(module, name).py_func))
        yield


@pytest.mark.parametrize("kind", [list, tuple, np.array, lambda runs: [float(n) for n in runs]])
def test_uncompressed_counts_may_hold_empty_runs(kind):
    runs = [0, 2, 0, 0, 0, 5, 1, 0, 2, 2, 0]
    np.testing.assert_array_equal(read(kind(runs)).to_dense()[0], slow_mask(runs, (3, 4)))


def test_text_may_be_bytes():
    assert read(b"147").areas == read("147").areas == 4


def test_runs_beyond_31_bits():
    size, runs = (60000, 60000), [3_000_000_000, 7, 599_999_993]
    masks = read(runs, size)
    assert masks.areas == 7
    assert slow_runs(masks.to_rles()[0]["counts"]) == runs


@pytest.mark.parametrize(
    "counts",
    ["", "1", "148", "147P", "1 47", "14é", b"14\xff", "o" * 40 + "0", "@=<", None, 12, {}]
    + [[], [13], [14, -2], [5.5, 6.5], [2**64 + 12], [[12]], ["12"], [float("nan")]],
    ids=repr,
)
def test_corrupt_counts_are_refused_with_their_position(bounds_checked, counts):
    rles = [{"size": [3, 4], "counts": item} for item in ("147", counts, "147")]
    with pytest.raises(RleError, match="mask 1: its RLE counts") as caught:
        CompactMasks.from_rles(rles)
    assert pickle.loads(pickle.dumps(caught.value)).index == 1


@pytest.mark.parametrize(
    "size", [None, [3], [3, 0], [-3, -4], ["a", 4], [10**9, 10**9], [3.5, 4]], ids=str
)
def test_impossible_sizes_are_refused(size):
    with pytest.raises(RleError, match="mask 0"):
        CompactMasks.from_rles([{"size": size, "counts": "147"}])


def test_random_masks_get_pycocotools_text(bounds_checked):
    rng = np.random.default_rng(0)
    for _ in range(300):
        height, width = rng.choice([1, 2, 63, 64, 65, 128, 129]), rng.integers(1, 6)
        dense = rng.random((3, height, width)) < rng.choice([0, 0.02, 0.5, 0.98, 1], (3, 1, 1))
        theirs = coco_mask.encode(np.asfortranarray(dense.transpose(1, 2, 0), np.uint8))
        ours = CompactMasks.from_dense(dense).to_rles()
        assert [item["counts"].encode() for item in ours] == [item["counts"] for item in theirs]
        np.testing.assert_array_equal(CompactMasks.from_rles(theirs).to_dense(), dense)


@pytest.mark.parametrize("size", [(1, 30), (5, 6), (64, 3), (130, 4)], ids=str)
def test_damaged_text_is_refused_or_read_as_the_format_says(bounds_checked, size):
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(1000):
        cuts = np.sort(rng.integers(0, size[0] * size[1] + 1, rng.integers(8)))
        text = list(rle._as_text(np.diff([0, *cuts, size[0] * size[1]]), 0))
        for _ in range(rng.integers(3)):
            start = rng.integers(len(text) + 1)
            text[start : start + rng.integers(2)] = map(chr, rng.integers(44, 116, rng.integers(3)))
        runs = slow_runs(text)
        if runs and min(runs) >= 0 and sum(runs) == size[0] * size[1]:
            np.testing.assert_array_equal(
                read("".join(text), size).to_dense()[0], slow_mask(runs, size)
            )
            accepted += 1
        else:
            with pytest.raises(RleError):
                read("".join(text), size)
    assert 300 < accepted < 700
