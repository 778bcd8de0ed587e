"""Let SAM 2.1's decoder find a training set's medium and large objects, and redraw its outlines.

Writes `objects.json` and `outlines.json`, COCO results for the `model_labels` and the
`model_outlines` of `ProposalDataset`.
"""

import argparse

from grid import find_objects
from outlines import redraw_outlines
from photographs import Photographs, parse

from sampfx.io.result_writing import to_records


def main() -> None:
    arguments, config = parse(argparse.ArgumentParser(description=__doc__))
    photographs = Photographs(config)

    def label(loaded: dict) -> dict[str, list[dict]]:
        large, mirrored = (photographs.view(loaded, view) for view in config.views[:2])
        known = loaded["gt_masks"].compact[~loaded["gt_ignore_flags"]]
        answers = {
            "objects": find_objects(photographs.decoder, large, mirrored),
            "outlines": redraw_outlines(photographs.decoder, large, known),
        }
        return {
            name: to_records(loaded["img_id"], "", found.scores, found.masks)
            for name, found in answers.items()
        }

    photographs.label(label, arguments.output)


if __name__ == "__main__":
    main()
