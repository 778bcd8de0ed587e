"""From a shell block to its commands. bash expands it, with every program replaced by a note."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .pages import ROOT

# What a reader would put in the place of these words, as the sandbox has it.
PLACEHOLDERS = {
    "ANNOTATIONS": "val.json",
    "CHECKPOINT": "trained.safetensors",
    "CONFIG": "own.py",
    "FOLDER": "val2017",
    "N": "2",
    "OUT": "out",
    "PHOTO_OR_FOLDER": "photo.jpg",
    "PROCESSES": "2",
    "RESULTS": "coarse",
}

_PRELUDE = r"""
set -e
PATH=/nowhere
command_not_found_handle() {
    local name
    {
        printf '%s\0' "$@"
        printf '\1'
        for name in $(compgen -e); do printf '%s\0' "$name=${!name}"; done
        printf '\2'
    } >&3
}
exec 3>&1 >/dev/null
"""


@dataclass(frozen=True)
class Command:
    words: list[str]
    variables: dict[str, str]


def commands(text):
    """The commands in their order, with optional parts given and placeholders filled."""
    text = re.sub(r"\[(--[^]]*)\]", r"\1", text)
    text = re.sub(r"\b([A-Z_]+)\.\.\.", r"\1", text)
    scripts = (path.relative_to(ROOT) for path in ROOT.glob("tools/*.sh"))
    stand_ins = "".join(f'{s}() {{ command_not_found_handle {s} "$@"; }}\n' for s in scripts)
    with tempfile.TemporaryDirectory() as empty:
        script = Path(empty, "block.sh")
        script.write_text(_PRELUDE + stand_ins + text)
        done = subprocess.run(
            [shutil.which("bash"), script], cwd=empty, env={}, capture_output=True, text=True
        )
    assert done.returncode == 0 and not done.stderr, done.stderr
    found = []
    for record in done.stdout.split("\2")[:-1]:
        words, exported = (part.split("\0")[:-1] for part in record.split("\1"))
        variables = dict(item.split("=", 1) for item in exported)
        for name in ("PATH", "PWD", "OLDPWD", "SHLVL", "_"):
            variables.pop(name, None)
        found.append(Command([PLACEHOLDERS.get(word, word) for word in words], variables))
    return found
