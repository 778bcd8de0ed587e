"""Which image a result means, through the door that every command uses."""

import json

import pytest

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.results import read_results
from sampfx.io.results.paired import pair_results


@pytest.fixture
def pair(tmp_path):
    """The ids, from 1, of the listed names that results of (id, name) are paired with."""

    def pair(listed, results, **options):
        records = [{"image_id": key, "file_name": name, "score": 1} for key, name in results]
        (tmp_path / "r.json").write_text(json.dumps(records))
        images = [AnnotatedImage(n, name, 5, 7) for n, name in enumerate(listed, 1)]
        annotations = Annotations(tmp_path / "a.json", images, {})
        pairs = pair_results(read_results(tmp_path / "r.json"), annotations, **options)
        return [image.id for image, _ in pairs]

    return pair


@pytest.mark.parametrize(
    ("listed", "results"),
    [
        (["a.jpg", "b.jpg"], [(1, "b.jpg"), (2, "a.jpg")]),
        (["a.jpg", "b.jpg"], [(1, "b.jpg"), (1, "a.jpg")]),
        (["val/a.jpg", "val/b.jpg"], [(2**52, "b.jpg"), (2**51, "a.jpg")]),
        (["a.jpg", "b.jpg"], [(7, "/data/val/b.jpg"), (8, "C:\\val\\a.jpg")]),
        (["train/a.jpg", "val/a.jpg"], [(1, "set/val/a.jpg"), (2, "./train/a.jpg")]),
        (["a.jpg", "x/a.jpg"], [(1, "set/x/a.jpg"), (2, "set/a.jpg")]),
        (["../../upload/4/e\u0301.jpg", "b.jpg"], [(8, "b.jpg"), (9, "\u00e9.jpg")]),
        (["a.jpg", "a.jpg"], [(2, "a.jpg"), (1, "a.jpg")]),
        (["a.jpg", "b.jpg"], [(2, None), ("1", None)]),
        (["x/a.1.jpg", "x/b.png"], [("b", None), ("a.1", None)]),
        (["a.jpg", "b.jpg"], [("b.jpg", None), ("a.jpg", None)]),
        (["0005.jpg", "0001.jpg"], [(1, None), (5, None)]),
    ],
)
def test_a_name_decides_where_there_is_one(pair, listed, results):
    assert pair(listed, results) == [2, 1]


@pytest.mark.parametrize(
    ("listed", "results", "message"),
    [
        (["a.jpg"], [(1, "c.jpg")], "image 1 is c.jpg in the results, but a.jpg in"),
        (["val/a.jpg"], [(1, "train/a.jpg")], "is train/a.jpg in the results, but val/a.jpg"),
        (["train/a.jpg", "val/a.jpg"], [(9, "a.jpg")], "may mean train/a.jpg .* or val/a.jpg"),
        (["a.jpg"], [(8, "train/a.jpg"), (9, "val/a.jpg")], "for train/a.jpg and for val/a.jpg"),
        (["a.jpg", "a.png"], [("a", None)], "may mean a.jpg .* or a.png"),
        (["a.jpg", "b.jpg"], [(8, "a.jpg"), (2**52, "B.jpg")], "1 images with results: B.jpg$"),
        (["a.jpg"], [(1, None), (5, None)], "1 images with results: 5$"),
    ],
)
def test_a_doubt_is_an_error_that_shows_the_names(pair, listed, results, message):
    with pytest.raises(InputError, match=message):
        pair(listed, results)


def test_a_folder_may_hold_more_than_is_annotated(pair, caplog):
    assert pair(["a.jpg"], [(8, "new.jpg"), (9, "a.jpg")]) == [1]
    assert "left out: new.jpg" in caplog.text


def test_a_teacher_may_have_seen_other_images_under_these_ids(pair):
    assert pair(["a.jpg", "b.jpg"], [(1, "c.jpg"), (2, "a.jpg")], skip_unlisted=True) == [1]
