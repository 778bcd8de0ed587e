"""The one migration of output folders. It writes the notes that an earlier sampfx did not.

Version 0.1.0 kept no notes, so its files are known by their layout. Notes of version 1 left out the
shards and the cache, and had their subjects in files of their own, or not at all.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace
from PIL import Image

from sampfx.errors import InputError
from sampfx.io.ledger import (
    CACHE_FOLDER,
    FOLDER,
    PICTURES_FOLDER,
    RESULTS_NAME,
    VERSION,
    Ledger,
    Place,
)
from sampfx.io.naming import as_text
from sampfx.io.results import read_results
from sampfx.io.results.shards import SHARD_NAME, index_file, read_index
from sampfx.io.results.writing import has_our_layout
from sampfx.runs.sources import Source, folders_of

_YOLO_SETTINGS = b"train: images\nval: images\n"
_YOLO_LINES = re.compile(rb"(\d+( [01]\.\d{6})+\n)*")


def migrate_notes(
    ledger: Ledger, owner: str, files: Collection[Path], sources: Sequence[Source]
) -> bool:
    """Bring one command's notes up to date, in memory, and say whether there was anything to do.

    Args:
        files: Those that the coming run may write.
        sources: Its photographs.
    """
    out, index, notes = ledger.folder, index_file(ledger.folder), ledger.owned(owner)
    if any(note.version == VERSION for note in notes.values()):
        return False
    # A shard is named by its key, so one that this run would write is this run's.
    shards = [f for f in files if f.parent == index.parent and f != index and f.is_file()]
    shards = [file for file in shards if SHARD_NAME.fullmatch(file.name)]
    keys = dict.fromkeys(shards, "")
    if not notes:
        keys |= _known_by_layout(out, owner, files, is_resumed=bool(shards))
    if index in notes or (index in keys and index not in ledger.notes):
        keys |= dict.fromkeys(_listed_shards(out), "")
    for file, key in keys.items():
        if file.is_file() and file not in ledger.notes:
            notes[file] = ledger.describe(file, file, owner, key=key)

    # Such a journal stays, with its subjects, until a run finishes. An emptied folder has none.
    journals = sorted((out / FOLDER).glob(f"{owner}.*.inputs"))
    subjects = {file: [*_journal_places(file)] if notes else [] for file in journals}
    if not journals and sources:
        results = [file for file in (out / RESULTS_NAME, index) if file in notes]
        subjects = {file: ledger.places(_photographs(file, sources)) for file in results}
    cache = (out / CACHE_FOLDER).glob("*.json") if owner == "propose" else ()
    notes |= {file: ledger.describe(file, file, owner) for file in (*journals, *cache)}
    for file, note in notes.items():
        ledger.notes[file].append(replace(note, version=VERSION, subjects=subjects.get(file, [])))
    return bool(notes)


def _known_by_layout(
    out: Path, owner: str, files: Collection[Path], is_resumed: bool
) -> dict[Path, str]:
    """What this command of version 0.1.0 may have written, with each file's key if it has one."""
    results, found = out / RESULTS_NAME, []
    index = [index_file(out)] if _listed_shards(out) else []
    if owner == "propose":
        found = [*index, results] if has_our_layout(results) else index
        return dict.fromkeys(found, "") | dict(_keyed_pictures(out))
    if owner == "refine" and is_resumed:  # nothing else tells its files from proposals
        found = [*index, results]
    elif owner == "superpixels":
        found = [progress := out / ".superpixels-progress"]
        for labels in (file for file in files if file.suffix == ".png"):
            picture = labels.with_suffix(".boundaries.jpg")
            found += [labels, picture] if progress.is_file() or picture.is_file() else []
    elif owner == "export":
        found = _yolo_labels(out)
    return dict.fromkeys(found, "")


def _listed_shards(out: Path) -> list[Path]:
    """With those of superseded runs. There are none if the index is a file of the user's."""
    with suppress(InputError, OSError, TypeError):
        planned, index = read_index(out), index_file(out)
        earlier = filter(SHARD_NAME.fullmatch, json.loads(index.read_bytes()).get("earlier", []))
        return [*planned, *map(index.with_name, earlier)]
    return []


def _keyed_pictures(out: Path) -> Iterator[tuple[Path, str]]:
    """They had their key as a comment."""
    for file in filter(Path.is_file, (out / PICTURES_FOLDER).rglob("*.jpg")):
        with suppress(OSError), Image.open(file, formats=["JPEG"]) as picture:
            if re.fullmatch(b"[0-9a-f]{64}", comment := picture.info.get("comment", b"")):
                yield file, comment.decode()


def _yolo_labels(out: Path) -> list[Path]:
    settings = out / "data.yaml"
    if not settings.is_file() or not settings.read_bytes().startswith(_YOLO_SETTINGS):
        return []
    end = settings.stat().st_mtime_ns  # what is newer has been corrected since
    older = (file for file in (out / "labels").rglob("*.txt") if file.stat().st_mtime_ns <= end)
    return [file for file in older if _YOLO_LINES.fullmatch(file.read_bytes())]


def _journal_places(journal: Path) -> Iterator[Place]:
    for line in journal.read_bytes().splitlines():
        with suppress(msgspec.DecodeError):  # a kill has cut it short
            yield msgspec.json.decode(line, type=Place)


def _photographs(results: Path, sources: Sequence[Source]) -> list[Path]:
    """Those of joined results, or of an index' shards, whose records tell only their names."""
    files = [results] if results.name == RESULTS_NAME else _listed_shards(results.parent.parent)
    names = set()
    for file in filter(Path.is_file, files):
        with suppress(InputError):
            names |= {found.file_name for found in read_results(file)}
    paths = {as_text(source.file_name): source.path for source in sources}
    folder = folders_of(sources)[0]
    return [paths.get(name) or Path(folder, name) for name in sorted(filter(None, names))]
