"""The image encoder of Segment Anything 2.1, as a backbone."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.io.weights import fetch_hub_file, open_safetensors
from sampfx.models.backbones.hiera_block import HieraBlock
from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.ops.window_sampling import is_exporting

STRIP_ROWS = 24  # at stride 4; a multiple of 8
_TRUNK = "vision_encoder.backbone."
_TIMM_NAMES = {
    "layer_norm": "norm",
    "mlp.proj_in": "mlp.fc1",
    "mlp.proj_out": "mlp.fc2",
    "projection": "proj",
}

_decoder = functools.lru_cache(maxsize=2)(Decoder)


@MODELS.register_module()
class SAM2Encoder(BaseModule):
    """The image encoder of SAM 2.1: a Hiera network with SAM's neck.

    It gives four maps, at strides 4, 8, 16 and 32, with 32, 64, 256 and 256 channels.
    The two finer maps include the projections of SAM's mask decoder. The sides of the input must
    be multiples of 32.

    Args:
        repo: A SAM 2.1 repository on the Hugging Face hub, in the layout of transformers.
        revision: The commit to download.
        folder: A folder that holds the repository's `model.safetensors`, used instead of the hub.
        trunk: timm's name for the architecture.
        blocks: End after so many of the trunk's blocks. The stages beyond give no map.
        init_cfg: In place of the repository's weights.
    """

    def __init__(
        self,
        repo: str,
        revision: str,
        folder: str | None = None,
        trunk: str = "sam2_hiera_tiny",
        blocks: int | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        import timm  # It takes a second to import, which models on other backbones need not pay.

        super().__init__(init_cfg)
        self.source = (repo, "model.safetensors", revision, folder)
        network: Any = timm.create_model(trunk, weight_init="skip", fix_init=False)
        self.trunk = network
        del self.trunk.head
        kept, ends = self.trunk.blocks[:blocks], self.trunk.stage_ends
        if len(kept) < ends[1] + 3:
            raise InputError(f"SAM2Encoder needs at least {ends[1] + 3} blocks; got {blocks}")
        self.is_whole = len(kept) == len(self.trunk.blocks)
        self.trunk.blocks = nn.ModuleList(map(HieraBlock, kept))
        self.trunk.stage_ends = [*(end for end in ends if end < len(kept) - 1), len(kept) - 1]
        stages = self.trunk.feature_info[: len(self.trunk.stage_ends)]
        self.laterals = nn.ModuleList(
            nn.Linear(stage["num_chs"], channels)
            for stage, channels in zip(stages, (32, 64, 256, 256), strict=False)
        )

    def init_weights(self) -> None:
        if self.init_cfg:
            super().init_weights()
            return
        with open_safetensors(path := fetch_hub_file(*self.source)) as file:
            state = {
                _timm_name(key): file.get_tensor(key)
                for key in file.keys()  # noqa: SIM118
                if key.startswith(_TRUNK)
            }
            for stage in range(4):
                lateral = f"vision_encoder.neck.convs.{3 - stage}"
                weight = file.get_tensor(f"{lateral}.weight").flatten(1)
                bias = file.get_tensor(f"{lateral}.bias")
                if stage < 2:  # Two linear maps in a row are one.
                    outer = file.get_tensor(f"mask_decoder.conv_s{stage}.weight").flatten(1)
                    weight = outer @ weight
                    bias = outer @ bias + file.get_tensor(f"mask_decoder.conv_s{stage}.bias")
                state |= {f"laterals.{stage}.weight": weight, f"laterals.{stage}.bias": bias}
        own = self.state_dict()
        if any(name not in state or state[name].shape != own[name].shape for name in own):
            raise InputError(f"{path} holds another encoder than the config's `trunk`")
        self.load_state_dict({name: state[name] for name in own})

    def decoder(self, device: torch.device, dtype: torch.dtype | None = None) -> Decoder | None:
        """SAM's own decoder for these maps, from the same file; None if they are not SAM's."""
        repo, _, revision, folder = self.source
        is_sams = self.is_whole and not self.init_cfg
        return _decoder(repo, revision, device, folder, dtype) if is_sams else None

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        tokens = self.trunk.patch_embed(images.contiguous(memory_format=torch.channels_last))
        tokens = tokens + self._positions(*tokens.shape[1:3]).to(tokens.dtype)
        # Up to the block that reaches stride 16, no window crosses a multiple of 32 pixels. Strips
        # therefore give the same values, and spare a CPU temporaries that need fresh pages.
        local = self.trunk.stage_ends[1] + 2
        strips = tokens.split(STRIP_ROWS, 1) if tokens.is_cpu and not is_exporting() else [tokens]
        parts = [self._run(strip, range(local)) for strip in strips]
        *fine, tokens = (torch.cat(part, 1) for part in zip(*parts, strict=True))
        *coarse, _ = self._run(tokens, range(local, len(self.trunk.blocks)))
        maps = [item.permute(0, 3, 1, 2) for item in (*fine, *coarse)]
        if len(maps) > 3:
            maps[2] = maps[2] + F.interpolate(maps[3], scale_factor=2.0)
        return tuple(maps)

    def _run(self, tokens: Tensor, blocks: range) -> list[Tensor]:
        """The maps of the stages that end among these blocks, and then the last tokens."""
        maps = []
        for index in blocks:
            tokens = self.trunk.blocks[index](tokens)
            if index in self.trunk.stage_ends:
                maps.append(self.laterals[self.trunk.stage_ends.index(index)](tokens))
        return [*maps, tokens]

    def _positions(self, height: int, width: int) -> Tensor:
        """timm's (H, W, C) position embedding, as two small products, not a bicubic resize."""
        coarse, window = self.trunk.pos_embed[0], self.trunk.pos_embed_window[0]
        identity = torch.eye(coarse.shape[-1], device=coarse.device)[None, None]
        rows, columns = (
            F.interpolate(identity, (side, coarse.shape[-1]), mode="bicubic")[0, 0].to(coarse.dtype)
            for side in (height, width)
        )
        smooth = rows @ (columns @ coarse.permute(1, 2, 0)).flatten(1)
        size = window.shape[-1]
        tiles = smooth.view(height // size, size, width // size, size, -1)
        return (tiles + window.permute(1, 2, 0)[:, None]).view(height, width, -1)


def _timm_name(key: str) -> str:
    key = key.removeprefix(_TRUNK)
    for theirs, ours in _TIMM_NAMES.items():
        key = key.replace(theirs, ours)
    return f"trunk.{key}"
