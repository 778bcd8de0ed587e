"""The table of how many objects each photograph has."""

from collections import Counter
from collections.abc import Sequence

from sampfx.io.naming import as_text
from sampfx.io.results import read_results
from sampfx.io.tables import csv_bytes
from sampfx.runs.run import RunSummary

COUNTS_NAME = "counts.csv"


def count_table(classes: Sequence[str], summary: RunSummary) -> bytes:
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
    return csv_bytes(header, rows)
