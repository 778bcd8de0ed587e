import os

import pytest

from sampfx.errors import InputError
from sampfx.io.images.search import find_images, name_images


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_no_file_that_may_be_a_photograph_is_passed_over_in_silence(tmp_path, caplog):
    touch(tmp_path, "a.jp2", "b.MPO", "c.jpe", "d.dng", "e.czi", "notes.txt", ".hidden.jpg")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    assert list(name_images([tmp_path])) == ["a.jp2", "b.MPO", "c.jpe", "loop.jpg", "pipe.jpg"]
    (line,) = caplog.messages
    assert "passed over 3 files" in line and all(n in line for n in ("d.dng", "e.czi", "loop"))
    assert list(name_images([tmp_path / "loop.jpg"])) == ["loop.jpg"]


def test_a_folder_of_raw_files_is_refused_by_their_names(tmp_path):
    touch(tmp_path, "a.NEF")
    with pytest.raises(InputError, match="no images.*a.NEF"):
        name_images([tmp_path])


def test_outputs_without_notes_are_known_by_their_names(tmp_path):
    touch(tmp_path, "a.jpg", "overlays/mine.jpg", "why/a.jpg.attention.jpg")
    touch(tmp_path, "out/proposals.json", "out/overlays/a.jpg.jpg")
    touch(tmp_path, "maps/a.jpg.png", "maps/a.jpg.boundaries.jpg")
    assert list(name_images([tmp_path])) == ["a.jpg", "overlays/mine.jpg"]


def test_folders_give_distinct_names_and_pass_over_other_files(tmp_path):
    names = ["a.jpg", "a.png", "été 1.JPG", "x/a.jpg", "y/a.jpg"]
    for name in [*names, ".DS_Store", "._a.jpg", "notes.txt", ".git/a.png", "out/a.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(name_images([tmp_path, tmp_path / "a.jpg"], exclude=tmp_path / "out")) == names
    assert list(name_images([tmp_path / "x", tmp_path / "y/a.jpg"])) == ["x/a.jpg", "y/a.jpg"]
    assert find_images([tmp_path / "x"]) == [tmp_path / "x/a.jpg"]


def test_links_are_followed_to_each_folder_once(tmp_path):
    for name in ("photos/z/a.jpg", "disk/b.jpg", "beside.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {"photos/more": "disk", "photos/too": "disk", "disk/loop": "disk"}
    for link, target in (links | {"photos/latest": "photos/z", "photos/up": "."}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert list(name_images([tmp_path / "photos"])) == ["more/b.jpg", "z/a.jpg"]


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no images in"):
        find_images([tmp_path])
    with pytest.raises(InputError, match="typo: no such file"):
        find_images([tmp_path / "typo"])


def test_names_come_in_the_order_that_a_person_expects(tmp_path):
    names = ["1.jpg", "2.jpg", "010.jpg", "11.jpg", "a.jpg", "a2.jpg", "a10.jpg", "B.jpg", "²b.jpg"]
    names += ["day 9/1.jpg", "day 10/1.jpg"]
    touch(tmp_path, *names)
    assert list(name_images([tmp_path])) == names


@pytest.mark.parametrize(
    ("given", "taken"), [("1 10 2", "1 2 10"), ("10 1 2", "1 2 10"), ("2 10 1", "2 10 1")]
)
def test_a_shells_order_is_mended_and_the_users_own_kept(tmp_path, given, taken):
    touch(tmp_path, *(names := [f"{number}.jpg" for number in given.split()]))
    assert [path.stem for path in find_images(tmp_path / n for n in names)] == taken.split()
