"""Let SAM 2.1's decoder find a training set's objects, and outline the labelled and detected ones.

Writes three files of COCO results. `outlines.json` is for the `model_outlines` of
`ProposalDataset`, and grade_objects.py makes its `model_labels` of the other two.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from outlines import redraw_outlines
from photographs import Photographs, parse
from prompts import in_boxes
from search import search

from sampfx.io.result_writing import to_records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detections", type=Path, help="from detect_objects.py")
    arguments, config = parse(parser)
    photographs = Photographs(config)
    decoder, detections = photographs.decoder, json.loads(arguments.detections.read_bytes())

    def label(loaded: dict) -> dict[str, list[dict]]:
        view, key = photographs.view(loaded, [config.whole_view]), loaded["img_id"]
        found = search(decoder, view, loaded["img"][..., ::-1])
        known = loaded["gt_masks"].compact[~loaded["gt_ignore_flags"]]
        redrawn = redraw_outlines(decoder, view, known)
        rows = np.reshape(detections.get(str(key), []), (-1, 6))
        detected = to_records(key, "", rows[:, 4], in_boxes(decoder, view, rows[:, :4]))
        for record, category in zip(detected, rows[:, 5], strict=True):
            record["category_id"] = int(category)
        return {
            "found": to_records(key, "", found.scores, found.masks),
            "outlines": to_records(key, "", redrawn.scores, redrawn.masks),
            "detected": detected,
        }

    photographs.label(label, arguments.output)


if __name__ == "__main__":
    main()
