import os
import shutil
import signal

import pytest

from sampfx.errors import InputError
from sampfx.io.ledger import check_finished
from sampfx.runs.output_folder import OutputFolder


def write(out, names, owner="propose", text=b"ours", finish=True, **options):
    files = [out / name for name in names]
    with OutputFolder(out, owner, files, **options) as folder:
        for file in files:
            with folder.create(file, key="k") as stream:
                stream.write(text)
        if finish:
            folder.finish(files)


def listing(out):
    return sorted(str(p.relative_to(out)) for p in out.rglob("*") if ".sampfx" not in p.parts)


def test_a_rerun_replaces_its_own_files_whole_and_touches_no_others(tmp_path, caplog):
    write(tmp_path, ["a", "deep/er/b", "shared/c", "corrected", os.fsdecode(b"caf\xe9")])
    write(tmp_path, ["theirs"], owner="export")
    (tmp_path / "shared/notes").write_text("the user's")
    (tmp_path / "corrected").write_text("mine")
    write(tmp_path, ["a"], text=b"new")
    assert listing(tmp_path) == ["a", "corrected", "shared", "shared/notes", "theirs"]
    assert (tmp_path / "a").read_bytes() == b"new" and "corrected: kept" in caplog.text


@pytest.mark.parametrize(
    ("name", "reason"),
    [("foreign", "exists"), ("edited", "was changed"), ("theirs", "run of `sampfx refine`")],
)
def test_what_is_not_ours_is_replaced_only_on_request(tmp_path, name, reason):
    write(tmp_path, ["edited"])
    write(tmp_path, ["theirs"], owner="refine")
    for other in ("foreign", "edited"):
        (tmp_path / other).write_text("mine")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match=f"{name} .*{reason}.*--overwrite"):
        write(tmp_path, ["new", name], text=b"new")
    assert (tmp_path / name).read_bytes() == before and not (tmp_path / "new").exists()
    write(tmp_path, [name], text=b"new", overwrite=True)
    assert (tmp_path / name).read_bytes() == b"new"


def test_an_input_is_neither_replaced_nor_deleted_by_any_of_its_names(tmp_path):
    write(tmp_path / "out", ["a"])
    (tmp_path / "link").symlink_to(tmp_path / "out/a")
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path / "out", ["a"], inputs=[tmp_path / "link"], overwrite=True)
    write(tmp_path / "out", ["b"], inputs=[tmp_path / "link"])
    assert listing(tmp_path / "out") == ["a", "b"]


def test_a_copy_of_the_folder_is_ours_too(tmp_path):
    write(tmp_path / "out", ["a", "b"])
    shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile)
    write(tmp_path / "copy", ["a"])
    assert listing(tmp_path / "copy") == ["a"] and listing(tmp_path / "out") == ["a", "b"]


def test_a_second_run_is_refused_until_the_first_has_ended(tmp_path):
    first = OutputFolder(tmp_path / "new/out", "propose", [])
    with first, pytest.raises(InputError, match="in use by another run"):
        write(tmp_path / "new/out", ["a"], owner="superpixels")
    assert not listing(tmp_path)
    write(tmp_path / "new/out", ["a"])


def test_a_kill_frees_the_lock_and_leaves_the_run_unfinished(tmp_path):
    write(tmp_path, ["a", "old"])
    if not (child := os.fork()):
        try:
            with OutputFolder(tmp_path, "propose", [tmp_path / "a"]) as folder:
                with folder.create(tmp_path / "a") as stream:
                    stream.write(b"half")
                with folder.create(tmp_path / "a"):
                    os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    with (tmp_path / ".sampfx/0.jsonl").open("ab") as journal:
        journal.write(b'\n{"version":1,"na')
    with pytest.raises(InputError, match="unfinished"):
        check_finished(tmp_path, "propose")
    write(tmp_path, ["a"])
    check_finished(tmp_path, "propose")
    assert listing(tmp_path) == ["a"]


def test_notes_of_a_later_version_are_refused(tmp_path):
    write(tmp_path, ["a"])
    (tmp_path / ".sampfx/0.jsonl").write_text('{"version": 3}')
    with pytest.raises(InputError, match="format version 3"):
        write(tmp_path, ["a"])


def test_runs_need_neither_torch_nor_mmdet(run_python):
    modules = "sampfx.cli.propose, sampfx.cli.refine, sampfx.cli.export, sampfx.runs.superpixels"
    run_python("-c", f"import sys, {modules}; assert not {{'torch', 'mmdet'}} & set(sys.modules)")
