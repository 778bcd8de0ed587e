"""The build steps of the full install, for the pyproject.toml in this folder."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).resolve().parent.parent / "setup.py"))
