"""SAM 2.1's mask decoder, arranged for many prompts.

A prompt has about ten tokens and an image thousands. Each projection is therefore folded into
the prompt's side of the attention, and a prompt may see only a crop of the features.

Shapes: N prompts of T tokens; crops of h x w tokens, each 16 pixels; masks of 4h x 4w cells.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sampfx.inference.prompts.queries import CANVAS, CPU_TOKENS, GPU_TOKENS, Query
from sampfx.io.weights import fetch_hub_file, open_safetensors
from sampfx.models.device.precision import fast_dtype
from sampfx.models.device.transfers import upload

HEADS = 8
# SAM cuts an earlier mask's logits to this.
MAX_LOGIT = 32


class Decoder:
    """Reads the maps of `SAM2Encoder`. A prompt has four masks: one, and three granularities."""

    def __init__(
        self,
        repo: str,
        revision: str,
        device: torch.device,
        folder: str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.dtype = dtype or fast_dtype(device)
        with open_safetensors(fetch_hub_file(repo, "model.safetensors", revision, folder)) as file:
            wanted = ("mask_decoder.", "prompt_encoder.", "no_memory_embedding")
            names = [name for name in file.keys() if name.startswith(wanted)]  # noqa: SIM118
            found = {name.split(".", 1)[-1]: file.get_tensor(name).to(device) for name in names}
        self.waves = found.pop("shared_embedding.positional_embedding")
        self.weights = {
            name.removeprefix("transformer."): value.to(self.dtype) for name, value in found.items()
        }

    def __call__(self, maps: Sequence[Tensor], query: Query) -> tuple[Tensor, Tensor]:
        """(N, 4, 4h, 4w) logits, and the (N, 4) IoUs that SAM expects."""
        layers, parts = self.layers(maps), []
        for inputs in query.chunks(CPU_TOKENS if maps[0].is_cpu else GPU_TOKENS):
            tensors = {name: upload(item, maps[0]) for name, item in inputs.items()}
            parts.append(self.answer(layers, **tensors))
        logits, ious = map(torch.cat, zip(*parts, strict=True))
        return logits, ious

    def layers(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """The first three maps of one image, with a row for each token."""
        fine, middle, coarse = (item[0].permute(1, 2, 0).to(self.dtype) for item in maps[:3])
        coarse = coarse + self.weights["no_memory_embedding"]
        return [item.flatten(0, 1) for item in (_by_token(fine, 2), _by_token(middle, 1), coarse)]

    def answer(
        self,
        layers: Sequence[Tensor],
        points: Tensor,
        kinds: Tensor,
        tokens: Tensor,
        earlier: Tensor,
        places: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Decode one chunk of a `Query`."""
        fine, middle, coarse = (item.index_select(0, tokens.flatten()) for item in layers)
        coarse = coarse.view(*tokens.shape, -1) + self._earlier(earlier)
        given = self._positions(points) + self.weights["point_embed.weight"][kinds]
        names = "obj_score_token", "iou_token", "mask_tokens", "not_a_point_embed"
        *outputs, end = (self.weights[f"{n}.weight"].expand(points.shape[0], -1, -1) for n in names)
        prompt = torch.cat([*outputs, given, end], 1)
        return self._decode(prompt, self._positions(places), fine, middle, coarse)

    def _positions(self, pixels: Tensor) -> Tensor:
        angles = 2 * math.pi * (2 * pixels / CANVAS - 1) @ self.waves
        return torch.cat([angles.sin(), angles.cos()], -1).to(self.dtype)

    def _earlier(self, logits: Tensor) -> Tensor:
        """(N, h, w, C): what the tokens are told of the masks to correct."""
        cells = logits.clamp(-MAX_LOGIT, MAX_LOGIT).to(self.dtype)[..., None]
        for n in (1, 2):
            weight = self.weights[f"mask_embed.conv{n}.weight"].flatten(1)
            cells = cells.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(0, 1, 3, 5, 2, 4)
            cells = F.linear(cells.flatten(3), weight, self.weights[f"mask_embed.conv{n}.bias"])
            cells = F.gelu(self._norm(f"mask_embed.layer_norm{n}", cells, 1e-6))
        weight = self.weights["mask_embed.conv3.weight"].flatten(1)
        cells = F.linear(cells, weight, self.weights["mask_embed.conv3.bias"])
        is_given = logits.abs().amax((1, 2))[:, None, None, None] > 0
        return torch.where(is_given, cells, self.weights["no_mask_embed.weight"])

    def _decode(
        self, prompt: Tensor, places: Tensor, fine: Tensor, middle: Tensor, coarse: Tensor
    ) -> tuple[Tensor, Tensor]:
        count, height, width = coarse.shape[:3]
        tokens, image = self._transform(prompt, coarse.flatten(1, 2), places)
        image = self._enlarge("upscale_conv1", image.flatten(0, 1), middle)
        image = F.gelu(self._norm("upscale_layer_norm", image, 1e-6))
        image = F.gelu(self._enlarge("upscale_conv2", image, fine))
        kernels = [self._mlp(f"output_hypernetworks_mlps.{k}", tokens[:, 2 + k]) for k in range(4)]
        logits = image.view(count, -1, 32) @ torch.stack(kernels, 2)
        logits = logits.view(count, height, width, 2, 2, 2, 2, 4).permute(0, 7, 1, 3, 5, 2, 4, 6)
        ious = self._mlp("iou_prediction_head", tokens[:, 1]).float().sigmoid()
        return logits.reshape(count, 4, 4 * height, 4 * width), ious

    def _transform(self, prompt: Tensor, image: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """SAM's two-way transformer on (N, T, C) prompts and (N, hw, C) crops."""
        tokens = prompt
        for layer in ("layers.0.", "layers.1."):
            if tokens is prompt:
                tokens = self._among_tokens(layer + "self_attn.", tokens, tokens)
            else:
                tokens = tokens + self._among_tokens(layer + "self_attn.", tokens + prompt, tokens)
            tokens, placed = self._norm(layer + "layer_norm1", tokens), image + places
            read = self._read(layer + "cross_attn_token_to_image.", tokens + prompt, placed, image)
            tokens = self._norm(layer + "layer_norm2", tokens + read)
            tokens = self._norm(layer + "layer_norm3", tokens + self._mlp(layer + "mlp", tokens))
            name = layer + "cross_attn_image_to_token."
            image = self._write(name, tokens + prompt, tokens, placed, image)
            image = self._norm(layer + "layer_norm4", image)
        read = self._read("final_attn_token_to_image.", tokens + prompt, image + places, image)
        return self._norm("layer_norm_final_attn", tokens + read), image

    def _among_tokens(self, name: str, keys: Tensor, values: Tensor) -> Tensor:
        inputs = zip(("q_proj", "k_proj", "v_proj"), (keys, keys, values), strict=True)
        query, key, value = (self._heads(name + part, tokens) for part, tokens in inputs)
        mixed = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
        return self._linear(name + "o_proj", mixed.permute(1, 2, 0, 3).flatten(2))

    def _read(self, name: str, queries: Tensor, placed: Tensor, image: Tensor) -> Tensor:
        """The tokens attend to the image. The keys' bias changes no softmax."""
        probes = self._fold(self._heads(name + "q_proj", queries) / 4, name + "k_proj")
        mixed = (probes @ placed.mT).softmax(-1) @ image
        mixed = mixed.unflatten(1, (HEADS, -1)).transpose(0, 1).flatten(1, 2)
        values = mixed @ self.weights[name + "v_proj.weight"].unflatten(0, (HEADS, -1)).mT
        values = values.transpose(0, 1).reshape(*queries.shape[:2], -1)
        return self._linear(name + "o_proj", values + self.weights[name + "v_proj.bias"])

    def _write(
        self, name: str, keys: Tensor, values: Tensor, placed: Tensor, image: Tensor
    ) -> Tensor:
        """The image after it has attended to the tokens."""
        keys = self._heads(name + "k_proj", keys) / 4
        offsets = (keys * self.weights[name + "q_proj.bias"].view(HEADS, 1, 1, -1)).sum(3)
        scores = self._fold(keys, name + "q_proj") @ placed.mT
        scores = scores.unflatten(1, (HEADS, -1)) + offsets.transpose(0, 1)[..., None]
        outputs = self._fold(self._heads(name + "v_proj", values), name + "o_proj", transpose=True)
        outputs = outputs + self.weights[name + "o_proj.bias"] / HEADS
        return image + scores.softmax(2).flatten(1, 2).mT @ outputs

    def _heads(self, name: str, tokens: Tensor) -> Tensor:
        """(heads, N, T, width of a head)."""
        return self._linear(name, tokens).unflatten(2, (HEADS, -1)).permute(2, 0, 1, 3)

    def _fold(self, heads: Tensor, name: str, transpose: bool = False) -> Tensor:
        """(N, heads * T, C): each head's tokens times that head's part of a projection."""
        weight = self.weights[f"{name}.weight"]
        parts = (weight.T if transpose else weight).unflatten(0, (HEADS, -1))
        folded = (heads.flatten(1, 2) @ parts).unflatten(1, heads.shape[1:3])
        return folded.transpose(0, 1).flatten(1, 2)

    def _enlarge(self, name: str, cells: Tensor, skip: Tensor) -> Tensor:
        """A transposed 2x2 convolution, which gives four rows for each, plus the finer map."""
        weight = self.weights[f"{name}.weight"].permute(2, 3, 1, 0).flatten(0, 2)
        enlarged = F.linear(cells, weight, self.weights[f"{name}.bias"].repeat(4))
        return enlarged.view(-1, skip.shape[-1]).add_(skip.view(-1, skip.shape[-1]))

    def _mlp(self, name: str, tokens: Tensor) -> Tensor:
        for layer in ("proj_in", "layers.0"):
            if f"{name}.{layer}.weight" in self.weights:
                tokens = self._linear(f"{name}.{layer}", tokens).relu()
        return self._linear(f"{name}.proj_out", tokens)

    def _linear(self, name: str, tokens: Tensor) -> Tensor:
        return F.linear(tokens, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _norm(self, name: str, tokens: Tensor, eps: float = 1e-5) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(tokens, weight.shape, weight, bias, eps)


def _by_token(cells: Tensor, halvings: int) -> Tensor:
    """A finer (H, W, C) map as (h, w, cells of a token, C), in the order that `_enlarge` gives."""
    cells = cells[:, :, None]
    for _ in range(halvings):
        cells = cells.unflatten(0, (-1, 2)).unflatten(2, (-1, 2)).transpose(1, 2).flatten(2, 4)
    return cells
