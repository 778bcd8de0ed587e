"""DINOv2, whose features tell kinds of object apart better than those that draw their masks."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule, initialize
from torch import Tensor

from sampfx.errors import InputError
from sampfx.io.weights import fetch_hub_file, open_safetensors

# The side of a patch in the network's pixels, and in those of the input, which is halved.
PATCH, STRIDE = 14, 28
_TIMM_NAMES = {
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "attention.attention.query": "attn.qkv",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


@MODELS.register_module()
class DINOv2Encoder(BaseModule):
    """One map at a stride of about 28, for RGB images with ImageNet's mean and deviation.

    Args:
        repo: A DINOv2 repository on the Hugging Face hub, in the layout of transformers.
        revision: The commit to download.
        folder: A folder that holds the repository's `model.safetensors`, used instead of the hub.
        trunk: timm's name for the architecture.
        init_cfg: In place of the repository's weights.
    """

    def __init__(
        self,
        repo: str,
        revision: str,
        folder: str | None = None,
        trunk: str = "vit_small_patch14_dinov2",
        init_cfg: dict | None = None,
    ) -> None:
        import timm  # slow to import

        super().__init__(init_cfg)
        self.source = (repo, "model.safetensors", revision, folder)
        self.trunk: Any = timm.create_model(trunk, weight_init="skip")

    def init_weights(self) -> None:
        if self.init_cfg:
            # Not mmengine's way, which would then let timm draw the trunk's weights anew.
            initialize(self, self.init_cfg)
            return
        state = {}
        with open_safetensors(path := fetch_hub_file(*self.source)) as file:
            for key in file.keys():  # noqa: SIM118
                parts = ("query", "key", "value") if ".query." in key else ("query",)
                tensors = [file.get_tensor(key.replace("query", part)) for part in parts]
                state[_timm_name(key)] = torch.cat(tensors)
        own = self.trunk.state_dict()
        if any(name not in state or state[name].shape != own[name].shape for name in own):
            raise InputError(f"{path} holds another encoder than the config's `trunk`")
        self.trunk.load_state_dict({name: state[name] for name in own})

    def forward(self, images: Tensor) -> tuple[Tensor]:
        # Not timm's own way to take any size, whose smoothed resizing no ONNX graph can hold.
        trunk, cells = self.trunk, [side // STRIDE for side in images.shape[2:]]
        halved = F.interpolate(images, [PATCH * count for count in cells], mode="bilinear")
        places = trunk.pos_embed[:, 1:].mT.unflatten(2, trunk.patch_embed.grid_size)
        places = F.interpolate(places.float(), cells, mode="bicubic").to(images.dtype)
        patches = trunk.patch_embed.proj(halved) + places
        first = (trunk.cls_token + trunk.pos_embed[:, :1]).expand(patches.shape[0], -1, -1)
        tokens = trunk.norm(trunk.blocks(torch.cat([first, patches.flatten(2).mT], 1)))
        return (tokens[:, 1:].mT.reshape(patches.shape),)


def _timm_name(key: str) -> str:
    for theirs, ours in _TIMM_NAMES.items():
        key = key.replace(theirs, ours)
    return key
