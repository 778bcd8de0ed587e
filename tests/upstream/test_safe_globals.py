import zipfile

import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer

from sampfx.errors import InputError
from sampfx.io.weights import READS_TRAINING_CHECKPOINTS, read_torch_file

pytestmark = pytest.mark.skipif(not READS_TRAINING_CHECKPOINTS, reason="needs torch 2.6")


@pytest.mark.parametrize("module", [b"numpy.core.", b"numpy._core."])
def test_a_training_log_is_read_whichever_numpy_wrote_it(tmp_path, module):
    torch.save({"loss": HistoryBuffer([1.0, 3.0], [1, 1]), "best": np.float32(2)}, tmp_path / "a")
    with zipfile.ZipFile(tmp_path / "a") as source, zipfile.ZipFile(tmp_path / "b", "w") as target:
        for name in source.namelist():
            content = source.read(name).replace(b"numpy._core.", b"numpy.core.")
            target.writestr(name, content.replace(b"numpy.core.", module))
    log = read_torch_file(tmp_path / "b")
    assert log["loss"].statistics("mean") == log["best"] == 2


def test_it_is_read_after_another_library_has_allowed_and_forgotten_the_same_types(tmp_path):
    torch.save(HistoryBuffer([1.0], [1]), tmp_path / "a")
    with torch.serialization.safe_globals([HistoryBuffer]):
        pass
    assert read_torch_file(tmp_path / "a").current() == 1


def test_getattr_reaches_only_the_statistics(tmp_path):
    class OtherAttribute:
        def __reduce__(self):
            return getattr, (HistoryBuffer, "__init__")

    torch.save(OtherAttribute(), tmp_path / "w.pth")
    with pytest.raises(InputError, match="refused.*getattr"):
        read_torch_file(tmp_path / "w.pth")


def test_arrays_of_objects_are_refused(tmp_path):
    torch.save(np.array([None]), tmp_path / "w.pth")
    with pytest.raises(InputError, match="refused"):
        read_torch_file(tmp_path / "w.pth")
