"""`sampfx deploy` as the manual gives it: the shipped weights and the default options."""

import json

import numpy as np
import onnx
import pytest
import skimage.data
from PIL import Image

import sampfx
from sampfx.cli import main
from sampfx.structures.masks import CompactMasks


@pytest.mark.parametrize("model", ["sampfx-tiny", "sampfx-fast"])
def test_the_int8_file_proposes_what_its_model_does(model, tmp_path):
    file, photo, out = tmp_path / "model.onnx", tmp_path / "coffee.png", tmp_path / "out"
    Image.fromarray(skimage.data.coffee()).save(photo)

    assert main(["deploy", "--model", model, "-o", str(file)]) == 0
    assert main(["propose", str(photo), "-o", str(out), "--model", str(file), "--top", "100"]) == 0

    records = json.loads((out / "proposals.json").read_text())
    found = CompactMasks.from_rles([record["segmentation"] for record in records])
    proposer = sampfx.Proposer(model, top=100, device="cpu")
    wanted = proposer(photo)[:20]
    assert len(found) == 100 and np.median(wanted.compact.iou(found).max(1)) > 0.9
    scores = [record["score"] for record in records[:20]]
    assert np.median(np.abs(scores - wanted.scores)) < 0.04
    sizes = np.zeros(2)
    for weight in onnx.load(file).graph.initializer:
        sizes[int(weight.data_type == weight.INT8)] += np.prod(weight.dims)
    assert sizes[1] > sizes[0]

    coins, deployed = skimage.data.coins(), sampfx.Proposer(file)
    encoded = [(item, item.encode(coins)) for item in (proposer, deployed)]
    for prompt in (
        {"boxes": [[20, 32, 68, 76], [304, 16, 365, 72]]},
        {"points": [[[45, 54], [100, 55]]], "labels": [[1, 0]]},
    ):
        ours, theirs = (item(image, **prompt).compact for item, image in encoded)
        assert ours.iou(theirs).diagonal().min() > 0.85
