"""Box AR of an R-CNN's RPN, of a file of results, and of their mixes, at equal total budgets."""

import argparse
from collections import defaultdict

import numpy as np
import torch
from mmdet.apis import init_detector
from mmdet.utils import get_test_pipeline_cfg
from mmengine.dataset import Compose, pseudo_collate
from mmengine.structures import InstanceData

from sampfx.evaluation.matches import ImageProposals
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.results import read_results
from sampfx.models.wrappers.mixed_proposals import mix_proposals

BUDGETS = (100, 1000)
SHARES = (0.0, 0.3, 0.7, 1.0)  # of the budget that goes to the results


@torch.no_grad()
def compare(config: str, checkpoint: str, results: str, annotation_file: str) -> None:
    model, annotations = (
        init_detector(config, checkpoint, device="cpu"),
        read_annotations(annotation_file),
    )
    model.rpn_head.test_cfg.update(nms_pre=2 * max(BUDGETS), max_per_img=2 * max(BUDGETS))
    pipeline = Compose(get_test_pipeline_cfg(model.cfg))
    ours = {
        found.image_id: InstanceData(
            bboxes=torch.from_numpy(found.boxes()), scores=torch.from_numpy(found.scores)
        )
        for found in read_results(results)
    }
    scorers, scores = {budget: Scorer([budget]) for budget in BUDGETS}, defaultdict(list)
    for image, path in zip(annotations.images, locate_images(annotations), strict=True):
        batch = model.data_preprocessor(pseudo_collate([pipeline({"img_path": str(path)})]))
        maps = model.extract_feat(batch["inputs"])
        (rpn,) = model.rpn_head.predict(maps, batch["data_samples"], rescale=True)
        for budget, share in ((budget, share) for budget in BUDGETS for share in SHARES):
            budgets = {"rpn": budget - round(share * budget), "sampfx": round(share * budget)}
            boxes = mix_proposals(rpn, ours[image.id], budgets, 0.7).bboxes.double().numpy()
            proposals = ImageProposals(image, -np.arange(len(boxes)), None, boxes)
            scores[budget, share].append(scorers[budget].score_image(proposals))
    for (budget, share), images in scores.items():
        print(
            f"{budget} boxes, {share:.0%} from the results:",
            scorers[budget].figures(images).summary(),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("config", "checkpoint", "results", "annotations"):
        parser.add_argument(name)
    compare(*vars(parser.parse_args()).values())
