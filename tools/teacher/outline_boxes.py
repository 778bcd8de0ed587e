"""Let SAM 2.1's decoder outline what a first-stage model expects and no label holds yet.

A grid of points misses most small objects, and a model's boxes find them. Writes `objects.json`.
"""

import argparse

import numpy as np
import torch
from mmdet.apis import init_detector
from photographs import Photographs, parse
from prompts import in_boxes
from torchvision.ops import nms

from sampfx.io.result_writing import to_records
from sampfx.ops.boxes import box_iou, enlarged, sides

# The boxes of each image, by the longer side in pixels of the input up to which they count.
BOXES = {48: 56, 112: 40, 256: 20, np.inf: 6}
MAX_OVERLAP, MIN_AGREEMENT = 0.5, 0.55
# A box always gets some mask, so its score says less than a point's.
DISCOUNT = 0.9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="the first-stage model's weights")
    arguments, config = parse(parser)
    photographs = Photographs(config, taught=True)
    model = init_detector(config, arguments.checkpoint, device=str(photographs.device))

    def label(loaded: dict) -> dict[str, list[dict]]:
        view = photographs.view(loaded, config.views[0])
        with model.autocast(view.maps[0]):
            windows = model.attend(model.neck(view.maps)).windows
        windows = model.select(windows, 800, 1)
        boxes = enlarged(
            windows.boxes[windows.scores >= 0].cpu().numpy(), 1 / model.soam_head.margin
        )
        boxes = (boxes / view.scale).clip(0, view.photo[::-1] * 2)
        # The known boxes go first, so that they suppress those which repeat them.
        known = loaded["gt_masks"].compact.boxes
        both = torch.from_numpy(np.concatenate([known, boxes]))
        kept = nms(both, -torch.arange(len(both)).to(both), MAX_OVERLAP).numpy()
        boxes = boxes[kept[kept >= len(known)] - len(known)]
        sizes = np.searchsorted([*BOXES], sides(boxes * view.scale).max(1))
        boxes = np.concatenate(
            [boxes[sizes == n][:count] for n, count in enumerate(BOXES.values())]
        )
        found = in_boxes(photographs.decoder, view, boxes)
        found = found[box_iou(found.masks.boxes, boxes) > MIN_AGREEMENT]
        return {"objects": to_records(loaded["img_id"], "", DISCOUNT * found.scores, found.masks)}

    photographs.label(label, arguments.output)


if __name__ == "__main__":
    main()
