"""The Markdown pages of the project, taken apart."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # which pytest brings there

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("configs/**/*.md")])
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """Fenced and indented code."""
    found = (token for token in tokens(page) if token.type in ("fence", "code_block"))
    return [Block(token.map[0] + 1, token.info.strip(), token.content) for token in found]


def inline(page, *kinds):
    parts = (part for token in tokens(page) for part in token.children or ())
    return [part for part in parts if part.type in kinds]


def links(page):
    return [
        part.attrGet("href") or part.attrGet("src") for part in inline(page, "link_open", "image")
    ]


def anchors(page):
    """The headings' names in an address, as GitHub makes them."""
    parts = tokens(page)
    titles = (parts[n + 1].content for n, part in enumerate(parts) if part.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
