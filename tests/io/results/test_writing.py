import errno
import os

import numpy as np
import pytest

from sampfx.io.results import read_results
from sampfx.io.results.writing import to_records, write_results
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
