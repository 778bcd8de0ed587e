"""Every block of code in the manual is run or checked, a page's in their order.

A block is `python`, `sh` (the default), `json`, or `text` with an entry in TEXTS. If one fails for
want of a file, add that to conftest.py. What a command must give is in command_results.py, and what
a program must give in python_results.py.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sampfx.cli import main
from sampfx.io.weights import READS_TRAINING_CHECKPOINTS

from .commands import execute
from .pages import PAGES, ROOT, Block, blocks, each
from .shell import Command, commands
from .snippets import Snippets


def is_printed(text, printed):
    """The previous block printed these lines, but for their numbers and bars."""

    def outline(lines):
        return re.sub(r"\[[\d, ]*\]|\d+|[#\s]", "", lines)

    assert outline(text) == outline(printed)


def is_excerpt(text, printed):
    """Each line's words were printed in that order, but for the values."""

    def words(lines):
        return re.findall(r"[A-Za-z][\w@/]*", lines)

    for line in text.splitlines():
        found = (iter(words(other)) for other in printed.splitlines())
        assert any(all(word in rest for word in words(line)) for rest in found), line


def is_diagram(text, printed):
    """A drawing has nothing to run, and must not hide a command."""
    assert "->" in text and not re.search(r"(?m)^(sampfx|python|pip|make) ", text)


# By page, how its `text` blocks are checked.
TEXTS = {
    "architecture.md": is_diagram,
    "attention.md": is_printed,
    "evaluation.md": is_excerpt,
    "how-it-works.md": is_diagram,
    "measuring.md": is_printed,
    "own-data.md": is_printed,
    "refining.md": is_printed,
}
# test_tutorials.py runs these in an empty folder, with trainings that are long enough to learn.
TUTORIALS = [
    ROOT / f"docs/tutorials/{name}.md" for name in ("first-masks", "counting", "detector", "thesis")
]


def run_blocks(name, found, capsys):
    snippets, previous, printed = Snippets(), None, ""
    for block in found:
        try:
            if block.language == "python":
                snippets.run(block.text)
            elif block.language in ("sh", ""):
                assert (listed := commands(block.text)), "it holds no command"
                for command in listed:
                    if command.words[0].startswith("--"):  # more options for the last command
                        words = [*previous.words, *command.words, "--overwrite"]
                        execute(Command(words, previous.variables))
                    else:
                        execute(previous := command)
            elif block.language == "json":
                json.loads(block.text)
            else:
                assert block.language == "text" and name in TEXTS, "it is neither run nor checked"
                TEXTS[name](block.text, printed)
        except (Exception, SystemExit) as error:
            raise AssertionError(f"{name}, line {block.line}: {error!r}") from error
        printed = capsys.readouterr().out


@each([page for page in PAGES if blocks(page) and page not in TUTORIALS])
def test_the_blocks_of_a_page_work(page, sandbox, capsys):
    if page.name == "own-data.md" and not READS_TRAINING_CHECKPOINTS:
        pytest.skip("its last step needs torch 2.6, as the page says")
    run_blocks(page.name, blocks(page), capsys)


def test_the_demo_works_twice(sandbox):
    make = ["make", "-nsf", ROOT / "Makefile", "demo", f"BIN={Path(sys.executable).parent}"]
    recipe = subprocess.check_output([*make, "READY=Makefile", "-o", "Makefile"], text=True)
    # The shell expands the command, which then runs in this process.
    script = re.sub(r"\S+/sampfx ", r"printf '%s\\0' ", recipe)
    *arguments, _ = subprocess.check_output(["sh", "-c", script], text=True).split("\0")
    for _ in range(2):
        assert main(arguments) == 0
        assert len(json.loads(Path("out/demo/proposals.json").read_text())) > 100
        assert Path("out/demo/overlays/motorcycle_left.png.jpg").is_file()


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "sampfx evaluate RESULTS val.json --no-such-option"),
        ("sh", "sampfx evaluate RESULTS absent.json"),
        ("sh", "python tools/train.py configs/absent.py"),
        ("sh", "python tools/test.py CONFIG work_dirs/own/iter_1.pth"),
        ("sh", 'pip install ".[absent]"'),
        ("sh", "another-program"),
        ("python", "sampfx.absent()"),
        ("python", "print(sampfx.__version__)"),
        ("python", "test_evaluator = dict(absent=1)"),
        ("text", "Some output"),
    ],
)
def test_a_wrong_or_unknown_block_fails(language, text, sandbox, capsys):
    with pytest.raises(AssertionError, match="page.md, line 7"):
        run_blocks("page.md", [Block(7, language, text)], capsys)
