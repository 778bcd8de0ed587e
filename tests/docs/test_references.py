"""What the text of the manual points to exists."""

import re
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sampfx.cli import COMMANDS, FULL_INSTALL_ONLY

from .commands import MMDET_TOOLS, command_parser, make_targets, script_parser
from .pages import PAGES, PROJECT, ROOT, anchors, blocks, each, inline, links, tomllib
from .shell import commands


@each(PAGES)
def test_relative_links_and_their_anchors_resolve(page):
    for link in links(page):
        if "://" not in link:
            name, _, anchor = unquote(link).partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= listed


@each(PAGES)
def test_commands_and_paths_in_the_text_exist(page):
    for span in inline(page, "code_inline"):
        words = span.content.removeprefix("python ").split()
        for word in words:
            if re.fullmatch(r"(configs|docs|sampfx|tests|tools)/[a-z\d_/.*-]*", word):
                assert any(ROOT.glob(word.rstrip("/"))), span.content
        options = {word for word in words if word.startswith("--")}
        if words[0] == "make":
            assert set(words[1:2]) <= set(make_targets()), span.content
        elif words[0] == "sampfx" and words[1:] and words[1].isalpha():
            assert words[1] in COMMANDS, span.content
            assert options <= _options(command_parser(words[1])), span.content
        elif re.fullmatch(r"tools/.*\.py", words[0]) and options:
            name = Path(words[0]).name
            script = MMDET_TOOLS / name if name in ("train.py", "test.py") else ROOT / words[0]
            assert options <= _options(script_parser(script)), span.content


def _options(parser):
    return set(re.findall(r"--[\w-]+", parser.format_help()))


def test_the_install_beside_mmdet_names_every_dependency_that_mmdet_does_not_bring():
    def requirements(texts):
        found = (Requirement(text) for text in texts)
        return {canonicalize_name(item.name): item.specifier for item in found if not item.marker}

    (block,) = (item for item in blocks(ROOT / "docs/install.md") if "--no-deps ." in item.text)
    (words,) = (item.words for item in commands(block.text) if "-c" in item.words)
    documented = requirements(words[words.index("-c") + 2 :])
    ours = requirements(PROJECT["dependencies"])
    theirs = requirements([*metadata.requires("mmdet"), "pyyaml"])

    stack = {"lvis", "mmcv-lite", "mmdet", "mmengine", "setuptools", "torch", "torchvision"}
    # A package that mmdet brings is named only if it must be of some version.
    needed = {n: v for n, v in ours.items() if n not in stack and (v or n not in theirs)}
    assert documented == needed


def test_the_command_knows_each_library_that_the_small_install_leaves_out():
    small = tomllib.loads((ROOT / "deploy/pyproject.toml").read_text())["project"]
    full, kept = ({Requirement(text).name for text in p["dependencies"]} for p in (PROJECT, small))
    modules = {"mmcv-lite": "mmcv", "scikit-image": "skimage"}
    assert {modules.get(name, name) for name in full - kept} == FULL_INSTALL_ONLY | {"setuptools"}
    assert small["requires-python"] == PROJECT["requires-python"]
