"""The tables of a run that chooses objects: how many each photograph has, and their measures."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from sampfx.evaluation.measurements import COLUMNS
from sampfx.io.digests import digest
from sampfx.io.naming import as_text
from sampfx.io.results import read_results
from sampfx.io.results.shards import shard_file
from sampfx.io.tables import csv_bytes, csv_rows
from sampfx.runs.run import RunSummary
from sampfx.runs.sources import Source

COUNTS_NAME = "counts.csv"
OBJECTS_NAME = "objects.csv"


def count_table(classes: Sequence[str], summary: RunSummary) -> Iterator[bytes]:
    """A row for each photograph that was done, with a column for each class beside the total."""
    assert summary.results is not None
    found = {
        image.records[0].image_id: Counter(record.category_name for record in image.records)
        for image in read_results(summary.results)
    }
    names = list(dict.fromkeys(classes))
    # A class may be called "count" too.
    header = ["file_name", "count", *(f"count of {name}" for name in names)]
    counts = ((source, found.get(source.image_id, Counter())) for source in summary.done)
    rows = ([as_text(s.file_name), own.total(), *(own[n] for n in names)] for s, own in counts)
    yield csv_bytes(header, rows)


def rows_file(out: Path, key: str, pixel_size: float) -> Path:
    """Where one photograph's rows wait, beside its shard, until the run joins them."""
    return shard_file(out, digest(key, float(pixel_size), COLUMNS)).with_suffix(".csv")


def object_rows(source: Source, columns: Mapping[str, np.ndarray]) -> bytes:
    """One photograph's lines of the table, from the columns of `Proposals.measure`."""
    rows = zip(*(columns[name].tolist() for name in COLUMNS), strict=True)
    return csv_rows([as_text(source.file_name), *row] for row in rows)


def object_table(files: Mapping[Source, Path], summary: RunSummary) -> Iterator[bytes]:
    """The header, and then the `rows_file` of each photograph that was done."""
    yield csv_rows([["file_name", *COLUMNS]])
    yield from (files[source].read_bytes() for source in summary.done)
