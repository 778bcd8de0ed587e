"""Stands in for `mmcv._ext`, without which mmdet cannot be imported, where none is compiled.

NMS, RoIAlign and the sigmoid focal loss run on torchvision's kernels, and deformable attention on
mmcv's own torch version. Any other op can be imported, and says what it needs when it is called.
Names and arguments are mmcv's, and so is the habit of writing into a tensor that the caller made.
"""

from collections.abc import Callable
from typing import NoReturn

import torch
import torchvision
from torch import Tensor

_AVERAGE_POOLING = 1


def _widened(tensor: Tensor) -> Tensor:
    # torchvision's CPU kernels lack the 16-bit types.
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _needs_compiled_mmcv(op: str) -> NoReturn:
    raise NotImplementedError(f"{op} needs an mmcv with compiled ops; mmcv-lite is installed")


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    """Indices of the kept boxes, best first. `offset` is added to each width and height."""
    boxes = _widened(boxes)
    boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.to(boxes.dtype), iou_threshold)


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    if pool_mode != _AVERAGE_POOLING:
        _needs_compiled_mmcv("RoIAlign with pool_mode='max'")
    features = _widened(features)
    grid = (spatial_scale, aligned_height, aligned_width)
    output[...] = torch.ops.torchvision.roi_align(
        features, rois.to(features.dtype), *grid, sampling_ratio, aligned
    )


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_features: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    grad_output = _widened(grad_output)
    grid = (spatial_scale, aligned_height, aligned_width)
    grad_features[...] = torch.ops.torchvision._roi_align_backward(
        grad_output,
        rois.to(grad_output.dtype),
        *grid,
        *grad_features.shape,
        sampling_ratio,
        aligned,
    )


def _focal_loss(
    logits: Tensor, labels: Tensor, class_weights: Tensor, gamma: float, alpha: float
) -> Tensor:
    # The label after the last class is the background: a row of zeros.
    classes = logits.shape[1]
    targets = torch.nn.functional.one_hot(labels, classes + 1)[:, :classes].to(logits.dtype)
    losses = torchvision.ops.sigmoid_focal_loss(logits, targets, alpha=alpha, gamma=gamma)
    if class_weights.numel() == 0:
        return losses
    return losses * class_weights[labels].unsqueeze(1)


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, *, gamma: float, alpha: float
) -> None:
    output[...] = _focal_loss(_widened(logits), labels, weight, gamma, alpha)


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, weight: Tensor, grad: Tensor, *, gamma: float, alpha: float
) -> None:
    leaf = _widened(logits.detach()).requires_grad_()
    with torch.enable_grad():
        _focal_loss(leaf, labels, weight, gamma, alpha).sum().backward()
    assert leaf.grad is not None
    grad[...] = leaf.grad


def ms_deform_attn_forward(
    value: Tensor,
    shapes: Tensor,
    level_starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    *,
    im2col_step: int,
) -> Tensor:
    """mmcv uses its torch version on a CPU only, and calls this on a GPU."""
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch  # imports us

    inputs = _widened(value), shapes, _widened(locations), _widened(weights)
    return multi_scale_deformable_attn_pytorch(*inputs).to(value.dtype)


def ms_deform_attn_backward(
    value: Tensor,
    shapes: Tensor,
    level_starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    grad_output: Tensor,
    *grads: Tensor,
    im2col_step: int,
) -> None:
    """`grads` are those of `value`, `locations` and `weights`."""
    leaves = [tensor.detach().requires_grad_() for tensor in (value, locations, weights)]
    with torch.enable_grad():
        output = ms_deform_attn_forward(
            leaves[0], shapes, level_starts, *leaves[1:], im2col_step=im2col_step
        )
    for grad, found in zip(grads, torch.autograd.grad(output, leaves, grad_output), strict=True):
        grad[...] = found


def get_compiler_version() -> str:
    """What `mmcv.utils.collect_env` reports without compiled ops."""
    return "n/a"


get_compiling_cuda_version = get_compiler_version


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("_"):
        raise AttributeError(name)
    return lambda *args, **kwargs: _needs_compiled_mmcv(f"mmcv's op {name}")
