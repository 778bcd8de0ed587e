import errno
import os

import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.io import result_writing
from sampfx.io.result_writing import ResultShards, to_records, write_results
from sampfx.io.results import read_results
from sampfx.structures.masks import CompactMasks

DENSE = np.stack([np.eye(5, 7, dtype=bool), np.eye(5, 7, 4, dtype=bool)])


def records(image_id, name='é "a".jpg'):
    return to_records(image_id, name, np.float32([0.5, 0.25]), CompactMasks.from_dense(DENSE))


def ids(path):
    return [image.image_id for image in read_results(path)]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failed_write_leaves_the_earlier_file(tmp_path, failure):
    def images():
        yield records(2)
        raise failure

    write_results(tmp_path / "out.json", [records(1)])
    with pytest.raises(type(failure)):
        write_results(tmp_path / "out.json", images())
    assert os.listdir(tmp_path) == ["out.json"]
    assert ids(tmp_path / "out.json") == [1]


def test_an_interrupted_run_is_refused_and_goes_on(tmp_path):
    shards = ResultShards(tmp_path)
    shards.plan("abc")
    shards.write("c", records(3))
    shards.write("b", [])
    with pytest.raises(InputError, match="unfinished, with 2 of 3"):
        ids(tmp_path)
    assert ids(shards.merge()) == [3]

    shards = ResultShards(tmp_path)
    shards.plan("abc")
    assert [shards.has(key) for key in "abc"] == [False, True, True]
    shards.write("a", records(1))
    assert ids(shards.merge()) == ids(tmp_path) == [1, 3]
    assert os.listdir(tmp_path) == ["proposals.json"]


def test_shards_of_other_settings_are_never_read_but_outlive_a_false_start(tmp_path):
    shards = ResultShards(tmp_path)
    shards.plan(["1 old"])
    shards.write("1 old", records(1))
    shards.plan(["1 new"])
    with pytest.raises(InputError, match="with 0 of 1"):
        ids(tmp_path)
    assert shards.has("1 old")
    assert not shards.has("1 new")


def test_a_long_run_keeps_its_own_shards_and_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setattr(result_writing, "MAX_IMAGES_WITHOUT_SHARDS", 1)
    shards = ResultShards(tmp_path)
    shards.plan("z")
    shards.write("z", records(2))
    for _ in range(2):
        shards.plan("ab")
    for number, key in enumerate("ab"):
        shards.write(key, records(number))
    (tmp_path / "shards/notes.json").touch()
    shards.merge().unlink()
    assert ids(tmp_path) == [0, 1]
    assert not shards.has("z")
    assert (tmp_path / "shards/notes.json").exists()


def test_shards_of_a_later_version_are_refused(tmp_path):
    shards = ResultShards(tmp_path)
    shards.plan([])
    shards.index.write_text('{"version": 2, "shards": {"of": "another form"}}')
    with pytest.raises(InputError, match="format version 2"):
        ids(tmp_path)
    with pytest.raises(InputError, match="format version 2"):
        shards.check()
    shards.index.write_text('{"vers')
    shards.check()


def test_shards_that_have_vanished_do_not_shorten_the_results(tmp_path):
    write_results(tmp_path / "proposals.json", [records(1), records(2)])
    shards = ResultShards(tmp_path)
    shards.plan("ab")
    shards.write("a", records(3))
    with pytest.raises(InputError, match="lacks 1 of the shards"):
        shards.merge(failed=0)
    assert ids(tmp_path / "proposals.json") == [1, 2]
    assert ids(shards.merge(failed=1)) == [3]
