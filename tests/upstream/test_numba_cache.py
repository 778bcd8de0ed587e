import shutil

import pytest

# Making a dispatcher chooses its folder, and compiles nothing.
FOLDERS = """
import numba
from sampfx.ops.matching import match_greedily

@numba.njit(cache=True)
def theirs():
    pass

print(match_greedily.stats.cache_path, theirs.stats.cache_path, sep="\\n")
"""


@pytest.fixture
def site(tmp_path, repo_root):
    """A folder with a copy of the package, laid out as the wheel installs it."""
    unneeded = shutil.ignore_patterns("__pycache__", "*.safetensors")
    shutil.copytree(repo_root / "sampfx", tmp_path / "site/sampfx", ignore=unneeded)
    (tmp_path / "site/sampfx/.mim").mkdir()
    (tmp_path / "site/folders.py").write_text(FOLDERS)
    return tmp_path / "site"


def test_only_our_kernels_move_and_each_version_has_its_folder(site, tmp_path, run_python):
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}

    ours, theirs = run_python(site / "folders.py", env=env).splitlines()
    with (site / "sampfx/ops/masks/bitmasks.py").open("a") as callee:
        callee.write("# An upgrade.\n")
    upgraded, _ = run_python(site / "folders.py", env=env).splitlines()

    assert theirs == str(site / "__pycache__")
    assert ours != upgraded
    assert all(path.startswith(str(tmp_path / "cache/sampfx")) for path in (ours, upgraded))
