"""Write facebook/detr-resnet-50, from the model hub, as a checkpoint of mmdet's DETR."""

import argparse
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from sampfx.io.weights import fetch_hub_file, save_weights

REPO, REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
# Its classifier has a row for each of COCO's ids, used or not, and a last one for no object.
UNUSED_IDS = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
# Patterns in transformers' names, in the order in which they are replaced.
NAMES = {
    r"^model\.": "",
    r"backbone\.conv_encoder\.model": "backbone",
    "input_projection": "neck.convs.0.conv",
    "query_position_embeddings": "query_embedding",
    r"decoder\.layernorm": "decoder.post_norm",
    "self_attn_layer_norm": "norms.0",
    "encoder_attn_layer_norm": "norms.1",
    r"^(encoder.*)final_layer_norm": r"\1norms.1",
    "final_layer_norm": "norms.2",
    "self_attn": "self_attn.attn",
    "encoder_attn": "cross_attn.attn",
    "fc1": "ffn.layers.0.0",
    "fc2": "ffn.layers.1",
    "class_labels_classifier": "bbox_head.fc_cls",
    r"bbox_predictor\.layers\.0": "bbox_head.reg_ffn.layers.0.0",
    r"bbox_predictor\.layers\.1": "bbox_head.reg_ffn.layers.1",
    r"bbox_predictor\.layers\.2": "bbox_head.fc_reg",
}


def converted(theirs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    tensors = {}
    for name, tensor in theirs.items():
        for pattern, replacement in NAMES.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = tensor
    for name in [name for name in tensors if "q_proj" in name]:
        parts = [tensors.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        tensors[name.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    for name in ("bbox_head.fc_cls.weight", "bbox_head.fc_cls.bias"):
        tensors[name] = tensors[name][[n for n in range(92) if n not in UNUSED_IDS]]
    return tensors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .safetensors file to write")
    output = parser.parse_args().output
    save_weights(
        output, converted(load_file(fetch_hub_file(REPO, "model.safetensors", REVISION))), {}
    )
