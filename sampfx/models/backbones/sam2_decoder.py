"""SAM 2.1's mask decoder, arranged for many prompts.

A prompt has eight or nine tokens and an image thousands. Each projection is therefore folded into
the prompt's side of the attention, and a prompt may see only a crop of the features.

Shapes: N prompts of T tokens; crops of h x w tokens, each 16 pixels; masks of 4h x 4w cells.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sampfx.io.weights import fetch_hub_file, open_safetensors
from sampfx.models.device.precision import fast_dtype
from sampfx.models.device.transfers import upload
from sampfx.ops.boxes import sides
from sampfx.ops.window_sampling import constant

STRIDE, CANVAS, HEADS = 16, 1024, 8
CROPS = (10, 14, 20, 28, 40, 64)  # sides in tokens
# So many stay in a CPU's cache, and so many keep a GPU busy.
CPU_TOKENS, GPU_TOKENS = 6000, 400_000
# A mask is stable if it keeps this share of its area between two logits so far from 0.
MIN_STABILITY, STABILITY_LOGIT = 0.98, 0.05


class Decoder:
    """Reads the maps of `SAM2Encoder`. A prompt has four masks: one, and three granularities."""

    def __init__(
        self, repo: str, revision: str, device: torch.device, folder: str | None = None
    ) -> None:
        self.dtype = fast_dtype(device)
        with open_safetensors(fetch_hub_file(repo, "model.safetensors", revision, folder)) as file:
            wanted = ("mask_decoder.", "prompt_encoder.", "no_memory_embedding")
            names = [name for name in file.keys() if name.startswith(wanted)]  # noqa: SIM118
            found = {name.split(".", 1)[-1]: file.get_tensor(name).to(device) for name in names}
        self.waves = found.pop("shared_embedding.positional_embedding")
        self.weights = {
            name.removeprefix("transformer."): value.to(self.dtype) for name, value in found.items()
        }

    def __call__(
        self, maps: Sequence[Tensor], prompts: Tensor, side: int | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Decode (N, 2) points or (N, 4) boxes, each in a crop of at most `side` tokens around it.

        None is the whole image, stretched over SAM's canvas as it was in SAM's training.

        Returns:
            The crops as (N, 4) boxes, (N, 4, 4h, 4w) logits, and the (N, 4) IoUs that SAM expects.
        """
        lengths, points = maps[2].shape[:1:-1], prompts.unflatten(1, (-1, 2))
        width, height = (min(length, side or length) for length in lengths)
        size, extent = constant(lengths, prompts), constant((width, height), prompts)
        corners = (points.mean(1) / STRIDE - extent / 2).round().clamp(min=0).minimum(size - extent)
        crops = torch.cat([corners, corners + extent], 1)
        # Every crop lies in the middle of SAM's canvas, so that all share their positions.
        margin = ((CANVAS / STRIDE - extent) / 2).floor() if side else 0
        stretch = 1 if side else CANVAS / STRIDE / extent
        columns, rows = (torch.arange(length, device=size.device) for length in (width, height))
        axes = torch.meshgrid(columns, rows, indexing="xy")
        cells = torch.stack(axes, -1).flatten(0, 1) + margin + 0.5
        places = self._positions(STRIDE * cells * stretch)
        tokens = self._tokens((points + STRIDE * (margin - corners)[:, None]) * stretch)
        fine, middle, coarse = (item[0].permute(1, 2, 0).to(self.dtype) for item in maps[:3])
        coarse = coarse + self.weights["no_mask_embed.weight"] + self.weights["no_memory_embedding"]
        parts, count = [], max((CPU_TOKENS if size.is_cpu else GPU_TOKENS) // len(places), 1)
        layers = _by_token(fine, 2), _by_token(middle, 1), coarse
        xs, ys = corners.long()[:, :, None, None].unbind(1)
        sources = (ys + rows[:, None]) * coarse.shape[1] + xs + columns
        for some, own in zip(tokens.split(count), sources.split(count), strict=True):
            seen = [
                x.flatten(0, 1).index_select(0, own.flatten()).unflatten(0, own.shape)
                for x in layers
            ]
            parts.append(self._decode(some, places, *seen))
        logits, ious = map(torch.cat, zip(*parts, strict=True))
        return STRIDE * crops, logits, ious.float()

    def in_boxes(
        self, maps: Sequence[Tensor], boxes: np.ndarray, whole_from: float = math.inf
    ) -> Iterator[tuple[np.ndarray, Tensor, Tensor, Tensor]]:
        """For each size of crop: the positions of the (N, 4) boxes that need it, and their answers.

        Args:
            whole_from: A box of this longer side sees the whole image: better, but slower.
        """
        longer = sides(boxes).max(1)
        sizes = np.searchsorted(CROPS[:-1], 1.3 * longer / STRIDE + 4)
        sizes[longer >= whole_from] = len(CROPS)
        for size in np.unique(sizes):
            index = np.flatnonzero(sizes == size)
            yield index, *self(maps, upload(boxes[index], maps[0]), (*CROPS, None)[size])

    def _positions(self, pixels: Tensor) -> Tensor:
        angles = 2 * math.pi * (2 * pixels / CANVAS - 1) @ self.waves
        return torch.cat([angles.sin(), angles.cos()], -1).to(self.dtype)

    def _tokens(self, points: Tensor) -> Tensor:
        kinds = self.weights["point_embed.weight"]
        given = self._positions(points) + (kinds[1:2] if points.shape[1] == 1 else kinds[2:])
        names = "obj_score_token", "iou_token", "mask_tokens", "not_a_point_embed"
        *outputs, end = (self.weights[f"{n}.weight"].expand(len(points), -1, -1) for n in names)
        return torch.cat([*outputs, given, end], 1)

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


def single_masks(logits: Tensor, ious: Tensor) -> tuple[Tensor, Tensor]:
    """Of each prompt's four answers the first, or the best other if that is unstable, as in SAM."""
    inner, outer = ((logits[:, 0] > sign * STABILITY_LOGIT).sum((1, 2)) for sign in (1, -1))
    chosen = torch.where(inner >= MIN_STABILITY * outer, 0, 1 + ious[:, 1:].argmax(1))
    rows = torch.arange(len(chosen), device=chosen.device)
    return logits[rows, chosen], ious[rows, chosen]


def _by_token(cells: Tensor, halvings: int) -> Tensor:
    """A finer (H, W, C) map as (h, w, cells of a token, C), in the order that `_enlarge` gives."""
    cells = cells[:, :, None]
    for _ in range(halvings):
        cells = cells.unflatten(0, (-1, 2)).unflatten(2, (-1, 2)).transpose(1, 2).flatten(2, 4)
    return cells
