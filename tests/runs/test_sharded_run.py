import os

import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.io.results import read_results
from sampfx.io.results.shards import index_file, shard_file
from sampfx.io.results.writing import to_records
from sampfx.runs import sharded_run
from sampfx.runs.run import RunOptions
from sampfx.runs.sharded_run import ShardedRun
from sampfx.runs.sources import Source
from sampfx.structures.masks import CompactMasks

MASKS = CompactMasks.from_dense(np.eye(5, 7, dtype=bool)[None])


def start(out, keys):
    """The n-th photograph has the id n."""
    names = [f"{n}.jpg" for n in range(len(keys))]
    sources = [Source(n, name, out / name, name) for n, name in enumerate(names)]
    return ShardedRun(RunOptions(out), "propose", sources, keys)


def write(run, *positions):
    for n in positions:
        run.write(n, to_records(n, f"{n}.jpg", [0.5], MASKS))


def ids(path):
    return [image.image_id for image in read_results(path)]


def test_an_interrupted_run_is_refused_and_goes_on(tmp_path):
    with start(tmp_path, "abc") as run:
        write(run, 2)
        run.write(1, [])
    with pytest.raises(InputError, match="unfinished, with 2 of 3"):
        ids(tmp_path)

    with start(tmp_path, "abc") as run:
        run.fail(0, InputError("unreadable"))
        assert ids(run.finish().results) == [2]

    with start(tmp_path, "abc") as run:
        assert run.todo == [0]
        write(run, 0)
        assert ids(run.finish().results) == ids(tmp_path) == [0, 2]
    assert sorted(os.listdir(tmp_path)) == [".sampfx", "proposals.json"]


def test_shards_of_other_settings_are_never_read_but_outlive_a_false_start(tmp_path):
    with start(tmp_path, "ab") as run:
        write(run, 0)
    with start(tmp_path, "xy") as run:
        assert run.todo == [0, 1]
        write(run, 1)
    with pytest.raises(InputError, match="with 1 of 2"):
        ids(tmp_path)
    with start(tmp_path, "ab") as run:
        assert run.todo == [1]


def test_a_long_run_keeps_its_own_shards_and_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setattr(sharded_run, "MAX_IMAGES_WITHOUT_SHARDS", 1)
    with start(tmp_path, "yz") as run:
        write(run, 1)
    (tmp_path / "shards/notes.json").touch()
    with start(tmp_path, "ab") as run:
        write(run, 0, 1)
        run.finish().results.unlink()
    assert ids(tmp_path) == [0, 1]
    assert not shard_file(tmp_path, "z").exists()
    assert (tmp_path / "shards/notes.json").exists()


def test_shards_of_a_later_version_are_refused(tmp_path):
    (tmp_path / "shards").mkdir()
    index_file(tmp_path).write_text('{"version": 2, "shards": {"of": "another form"}}')
    with pytest.raises(InputError, match="format version 2"):
        ids(tmp_path)
    with pytest.raises(InputError, match="index.json exists"), start(tmp_path, "a"):
        pass


def test_a_damaged_shard_is_never_joined(tmp_path):
    with start(tmp_path, "ab") as run:
        write(run, 0)
    shard_file(tmp_path, "a").write_text('[{"image_id"')
    with pytest.raises(InputError, match="was changed"), start(tmp_path, "ab"):
        pass


def test_shards_that_have_vanished_do_not_shorten_the_results(tmp_path):
    with start(tmp_path, "ab") as run:
        write(run, 0, 1)
        run.finish()
    with start(tmp_path, "xy") as run:
        write(run, 0, 1)
        shard_file(tmp_path, "y").unlink()
        with pytest.raises(InputError, match="lacks 1 of the shards"):
            run.finish()
    assert ids(tmp_path / "proposals.json") == [0, 1]
