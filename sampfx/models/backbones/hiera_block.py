"""timm's Hiera block with the same weights and values, arranged for a frozen encoder's speed.

Shapes: tokens of (B, H, W, C).
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sampfx.ops.window_sampling import is_exporting

MAX_WINDOWS = 65_535  # in one launch of a CUDA kernel


class HieraBlock(nn.Module):
    """Projects only the image's own tokens: the padding of a window would give the bias anyway."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        for name, part in original.named_children():
            self.add_module(name, part)
        self.window, self.pools = original.window_size[0], original.q_stride is not None
        self.widens = original.dim != original.dim_out

    def forward(self, tokens: Tensor) -> Tensor:
        parts: Any = self
        normed = parts.norm1(tokens)
        shortcut = _linear(parts.proj, normed) if self.widens else tokens
        shortcut = _pool(shortcut) if self.pools else shortcut
        mixed = self._attend(_linear(parts.attn.qkv, normed), parts.attn)
        tokens = _linear(parts.attn.proj, mixed, plus=shortcut)
        hidden = _linear(parts.mlp.fc1, parts.norm2(tokens), gelu=True)
        return _linear(parts.mlp.fc2, hidden, plus=tokens)

    def _attend(self, projected: Tensor, attention: Any) -> Tensor:
        batch, height, width = projected.shape[:3]
        rows, columns = (self.window, self.window) if self.window else (height, width)
        down, across = (height + rows - 1) // rows, (width + columns - 1) // columns
        padding = 0, 0, 0, across * columns - width, 0, down * rows - height
        # A window of 4 or 8 tokens divides every input.
        if self.window not in (0, 4, 8) and (is_exporting() or any(padding)):
            outside = F.pad(torch.zeros_like(projected[:1, ..., :1]), padding, value=1)
            projected = torch.addcmul(F.pad(projected, padding), outside, attention.qkv.bias)
        query, key, value = projected.chunk(3, dim=3)
        query, shrink = (_pool(query), 2) if self.pools else (query, 1)

        def split(part: Tensor, by: int = 1) -> Tensor:
            """(windows, heads, tokens of a window, C)."""
            shape = batch, down, rows // by, across, columns // by, attention.num_heads, -1
            part = part.reshape(shape).permute(0, 1, 3, 5, 2, 4, 6)
            return part.flatten(4, 5).flatten(0, 2)

        mixed = _mix(split(query, shrink), split(key), split(value))
        mixed = mixed.reshape(
            batch, down, across, attention.num_heads, rows // shrink, columns // shrink, -1
        )
        mixed = mixed.permute(0, 1, 4, 2, 5, 3, 6).reshape(query.shape)
        return mixed[:, : height // shrink, : width // shrink]


def _linear(
    layer: nn.Linear, tokens: Tensor, gelu: bool = False, plus: Tensor | None = None
) -> Tensor:
    """In bfloat16 on a CPU, oneDNN adds and activates while the product is still in the cache."""
    is_plain = torch.is_grad_enabled() or is_exporting()
    if is_plain or not tokens.is_cpu or tokens.dtype != torch.bfloat16:
        tokens = F.gelu(layer(tokens)) if gelu else layer(tokens)
        return tokens if plus is None else tokens + plus
    fused, tokens = torch.ops.mkldnn._linear_pointwise, tokens.contiguous()
    if plus is not None:
        return fused.binary(tokens, plus.contiguous(), layer.weight, layer.bias, "add")
    return fused(tokens, layer.weight, layer.bias, "gelu" if gelu else "none", [], "none")


def _pool(tokens: Tensor) -> Tensor:
    """The maximum of 2x2 tokens, without the indices that `max_pool2d` would find."""
    rows = torch.maximum(tokens[:, ::2], tokens[:, 1::2])
    return torch.maximum(rows[:, :, ::2], rows[:, :, 1::2])


def _mix(query: Tensor, key: Tensor, value: Tensor, block: int = 400) -> Tensor:
    """Attention. On a CPU, products in blocks that fit the cache take a third of torch's time."""
    if is_exporting():
        return F.scaled_dot_product_attention(query, key, value)
    if not query.is_cpu:
        chunks = zip(*(part.split(MAX_WINDOWS) for part in (query, key, value)), strict=True)
        mixed = [F.scaled_dot_product_attention(*chunk) for chunk in chunks]
        return torch.cat(mixed) if len(mixed) > 1 else mixed[0]
    shape, query = query.shape, query * query.shape[-1] ** -0.5
    if shape[2] <= block:
        return (query @ key.mT).softmax(-1) @ value
    heads = zip(*(part.flatten(0, 1).contiguous() for part in (query, key, value)), strict=True)
    parts = [(rows @ k.T).softmax(-1) @ v for q, k, v in heads for rows in q.split(block)]
    return torch.cat(parts).view(shape)
