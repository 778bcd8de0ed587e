"""Sphinx's settings for `make docs`.

The source folder is the repository, so that the pages' links work both on the site and as files.
"""

import warnings
from pathlib import Path

from jinja2 import Template

import sampfx

project, release = "sampfx", sampfx.__version__
root_doc = "README"
include_patterns = ["*.md", "docs/**.md", "docs/reference/*.rst", "configs/*/README.md"]
exclude_patterns = [".*", "build", "data", "out", "work_dirs"]
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_copybutton",
]

myst_heading_anchors = 3
default_role = "code"  # the docstrings mark code as Markdown does
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"sampfx {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["wide.css"]
templates_path = ["."]
html_additional_pages = {"index": "start.html"}

warnings.filterwarnings("ignore", "pkg_resources is deprecated")  # mmengine's own import


def components(*packages: str) -> str:
    """The entries of the classes in these packages that a config can name."""
    from mmdet import registry

    import sampfx.plugin  # noqa: F401

    tables = (x.module_dict for x in vars(registry).values() if isinstance(x, registry.Registry))
    names = {f"{kind.__module__}.{kind.__name__}" for table in tables for kind in table.values()}
    prefixes = tuple(f"sampfx.{package}." for package in packages)
    chosen = sorted(names, key=lambda name: name.rpartition(".")[2])
    return "\n".join(f".. autoclass:: {name}\n" for name in chosen if name.startswith(prefixes))


def complete(app, name: str, source: list[str]) -> None:
    """Add what would spoil a page as plain text, or would have to be kept in step with the code."""
    if name == root_doc:
        navigation = Path(app.confdir, "navigation.rst").read_text()
        source[0] += f"\n```{{eval-rst}}\n{navigation}```\n"
    elif name == "docs/reference/components":
        source[0] = Template(source[0]).render(components=components)


def setup(app) -> None:
    app.connect("source-read", complete)
