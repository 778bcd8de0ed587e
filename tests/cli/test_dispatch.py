import errno
import sys
from types import SimpleNamespace

import pytest

from sampfx import cli
from sampfx.errors import InputError


@pytest.fixture
def run_command(monkeypatch):
    def run_command(run, *arguments):
        module = SimpleNamespace(add_arguments=lambda p: p.add_argument("--top", type=int), run=run)
        monkeypatch.setitem(sys.modules, "sampfx.cli.sample", module)
        monkeypatch.setitem(cli.COMMANDS, "sample", "a command for this test")
        monkeypatch.setitem(cli.COMMANDS, "absent", "has no module, so it must not be imported")
        return cli.main(["sample", *arguments])

    return run_command


def raising(error):
    def run(args):
        raise error

    return run


def test_the_chosen_command_gets_its_arguments_and_sets_the_status(run_command):
    assert run_command(lambda args: args.top, "--top", "7") == 7


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (InputError("a.jpg is\ntruncated"), 2, "a.jpg is truncated"),
        (OSError(errno.ENOSPC, "No space left on device", "out.json"), 1, "out.json"),
        (ImportError("libGL.so.1: cannot open shared object file"), 1, "opencv-python-headless"),
        (RuntimeError("cannot cache function 'nms': no locator available"), 1, "NUMBA_CACHE_DIR"),
        (ModuleNotFoundError("No module named 'torch'", name="torch"), 1, "the full install"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_what_a_user_can_mend_is_one_line(run_command, capsys, error, status, text):
    assert run_command(raising(error)) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert text in line


@pytest.mark.parametrize("error", [RuntimeError("a bug"), ImportError("no module named x")])
def test_a_bug_keeps_its_traceback(run_command, error):
    with pytest.raises(type(error)):
        run_command(raising(error))


@pytest.mark.parametrize("arguments", [[], ["nothing"]])
def test_a_missing_or_unknown_command_shows_the_usage(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        cli.main(arguments)
    printed = capsys.readouterr().err
    assert "usage: sampfx" in printed and all(name in printed for name in cli.COMMANDS)


@pytest.mark.parametrize("name", list(cli.COMMANDS))
def test_each_command_has_help(capsys, name):
    with pytest.raises(SystemExit, match="0"):
        cli.main([name, "--help"])
    assert f"usage: sampfx {name}" in capsys.readouterr().out


def test_the_package_runs_as_a_module(run_python):
    assert run_python("-m", "sampfx", "--version").startswith("sampfx ")
