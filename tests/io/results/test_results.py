import json
import os

import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.results import read_results
from sampfx.io.results.paired import pair_results
from sampfx.io.results.shards import encode_index, index_file, shard_file
from sampfx.io.results.writing import to_records, write_results
from sampfx.structures.masks import CompactMasks

DENSE = np.stack([np.eye(5, 7, dtype=bool), np.eye(5, 7, 4, dtype=bool)])


def records(image_id, name='é "a".jpg'):
    return to_records(image_id, name, np.float32([0.5, 0.25]), CompactMasks.from_dense(DENSE))


def ids(path):
    return [image.image_id for image in read_results(path)]


def test_round_trip(tmp_path):
    write_results(tmp_path / "new/out.json", iter([[], records(3), [], records("x")]))
    assert json.loads((tmp_path / "new/out.json").read_text()) == records(3) + records("x")
    assert records(3)[1]["bbox"] == [4, 0, 3, 3]
    first, second = read_results(tmp_path / "new/out.json")
    assert (first.image_id, second.image_id) == (3, "x")
    assert first.records[0].file_name == 'é "a".jpg'
    assert first.scores.tolist() == [0.5, 0.25]
    assert first.boxes().tolist() == [[0, 0, 5, 5], [4, 0, 7, 3]]
    np.testing.assert_array_equal(first.masks(5, 7).to_dense(), DENSE)


def test_a_file_name_that_is_not_unicode_stays_readable(tmp_path):
    write_results(tmp_path / "out.json", [records(1, os.fsdecode(b"caf\xe9.jpg"))])
    assert next(read_results(tmp_path / "out.json")).records[0].file_name == r"caf\xe9.jpg"


def test_other_tools_files(tmp_path):
    """Images interleaved, indented, a byte order mark, extra keys, a missing box, a float id."""
    a, b = records(1), records(2)
    content = [a[1] | {"area": 3, "bbox": []}, b[0], a[0] | {"image_id": 1.0}, b[1]]
    (tmp_path / "r.json").write_text(json.dumps(content, indent=2), encoding="utf-8-sig")
    first, second = read_results(tmp_path / "r.json")
    assert (first.scores.tolist(), second.scores.tolist()) == ([0.25, 0.5], [0.5, 0.25])
    assert first.boxes(first.masks(5, 7)).tolist() == [[4, 0, 7, 3], [0, 0, 5, 5]]


def test_what_a_mask_lacks_is_counted(tmp_path, caplog):
    square = [0, 0, 2, 0, 2, 2, 0, 2]
    outlines = [[square, [1, 1]], [], None]
    write_results(tmp_path / "r.json", [[records(1)[0] | {"segmentation": o} for o in outlines]])
    listed = Annotations(tmp_path, [AnnotatedImage(1, 'é "a".jpg', 5, 7)], {})
    ((_, found),) = pair_results(read_results(tmp_path / "r.json"), listed)
    assert found.masks(5, 7).areas.tolist() == [4, 0, 0]
    assert "1 polygon parts of fewer" in caplog.text and "2 records without a mask" in caplog.text


def test_numbers_as_text_must_be_finite(tmp_path):
    write_results(tmp_path / "r.json", [[{"image_id": 1, "score": "nan", "bbox": ["inf"] * 4}]])
    (found,) = read_results(tmp_path / "r.json")
    with pytest.raises(InputError, match="result 0 of image 1: its `score`"):
        _ = found.scores
    with pytest.raises(InputError, match="result 0 of image 1: .*`bbox`"):
        found.boxes()


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs a path to a pipe")
def test_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, json.dumps(records(4)).encode())
    os.close(writer)
    assert ids(f"/dev/fd/{reader}") == [4]
    os.close(reader)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "truncated"),
        ('[{"image_id": 1, "score": 1}, {"ima', "truncated"),
        ('{"images": []}', "not a list of COCO results"),
        ('[{"score": 1}]', "image_id"),
        ('[{"image_id": 5}]', "image 5.*score"),
        ('[{"image_id": 5, "score": "high"}]', "image 5.*score"),
        ('[{"image_id": 5, "score": NaN}]', "malformed"),
    ],
)
def test_a_malformed_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        ids(tmp_path / "bad.json")


def test_a_folder_without_results_is_named(tmp_path):
    with pytest.raises(InputError, match="proposals.json: No such file"):
        ids(tmp_path)


def test_a_run_without_notes_that_lacks_an_image_differs_from_a_later_unfinished_one(tmp_path):
    listed = Annotations(tmp_path, [AnnotatedImage(n, f"{n}.jpg", 5, 7) for n in range(4)], {})
    shards = [shard_file(tmp_path, key) for key in "abcd"]
    images = [records(0, "0.jpg"), records(1, "1.jpg"), []]
    for shard, image in zip(shards[:3], images, strict=True):
        write_results(shard, [image])
    index_file(tmp_path).write_bytes(encode_index(shards))
    write_results(tmp_path / "proposals.json", images)
    with pytest.raises(InputError, match="unfinished: it lacks .*3.jpg"):
        list(pair_results(read_results(tmp_path), listed))
    index_file(tmp_path).write_bytes(encode_index(shard_file(tmp_path, key) for key in "xy"))
    assert len(list(pair_results(read_results(tmp_path), listed))) == 2


def test_boxes_are_turned_round_and_shares_are_no_pixels(tmp_path):
    def read(*boxes):
        records = [{"image_id": 1, "score": 1, "bbox": box} for box in boxes]
        (tmp_path / "boxes.json").write_text(json.dumps(records))
        return next(read_results(tmp_path / "boxes.json"))

    assert read([30, 20, -10, -5]).boxes().tolist() == [[20, 15, 30, 20]]
    shares = read([0.1, 0.1, 0.2, 0.2], [0.5, 0.5, 0.502, 0.3])
    with pytest.raises(InputError, match="in pixels, not in shares"):
        shares.boxes()
    masks = CompactMasks.from_dense(np.ones((2, 5, 7), bool))
    assert shares.boxes(masks).tolist() == [[0, 0, 7, 5]] * 2
