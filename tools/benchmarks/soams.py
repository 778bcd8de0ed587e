"""What the SOAMs save: the network's CPU time with them, and on every window as FastMask does it.

The narrow heads are attentionmask-r34's. The papers' wide ones have random weights, and get 1,000
windows.
"""

import argparse
import time

import torch
from mmdet.registry import MODELS
from mmengine import Config, init_default_scope

import sampfx
from sampfx.io.images import read_image
from sampfx.resources import mim_folder


def seconds(model: torch.nn.Module, inputs: list[torch.Tensor]) -> float:
    model(inputs[0], mode="tensor")
    start = time.process_time()
    for images in inputs:
        model(images, mode="tensor")
    return (time.process_time() - start) / len(inputs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+")
    photos = parser.parse_args().photos
    proposer = sampfx.Proposer("attentionmask-r34", device="cpu")
    init_default_scope("mmdet")
    papers = Config.fromfile(mim_folder() / "configs/_base_/models/attentionmask_r34.py").model
    papers.soam_head.threshold, papers.mixed_precision = 1, True
    prepared = (proposer.backend.prepare(read_image(path))["inputs"] for path in photos)
    inputs = [proposer.model.data_preprocessor({"inputs": [x]})["inputs"] for x in prepared]
    with torch.no_grad():
        for name, model in (("Narrow", proposer.model), ("Wide", MODELS.build(papers).eval())):
            attending = seconds(model, inputs)
            model.soam_head = None
            plain = seconds(model, inputs)
            print(f"{name} heads: {attending:.2f} s with SOAMs, {plain:.2f} s without")
