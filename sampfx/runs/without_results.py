"""The photographs in which a run has found nothing.

COCO results have no record of them, so the run lists them in its hidden folder. An export can then
give each of them an empty label map or an empty list of annotations.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from sampfx.io.annotations import AnnotatedImage
from sampfx.io.ledger import FOLDER, RESULTS_NAME, Ledger
from sampfx.runs.sources import Source

LIST_NAME = f"{FOLDER}/without-results.json"


def encode_list(sources: Iterable[Source]) -> bytes:
    return json.dumps([[source.image_id, source.file_name] for source in sources]).encode()


def images_without_results(results: Path) -> list[AnnotatedImage]:
    """Those of a run's folder or of its `proposals.json`, without their sizes."""
    folder = results if results.is_dir() else results.parent
    if not (results.is_dir() or results.name == RESULTS_NAME):
        return []
    ledger = Ledger(folder)
    listed, written = ledger.current(folder / LIST_NAME), ledger.latest(folder / RESULTS_NAME)
    if listed is None or written is None or listed.key != written.key:  # it is another run's
        return []
    pairs = json.loads((folder / LIST_NAME).read_bytes())
    return [AnnotatedImage(key, name, 0, 0) for key, name in pairs]
