import pytest
import torch
from mmcv import ops
from mmcv.ops import multi_scale_deform_attn as attention
from mmcv.ops.focal_loss import sigmoid_focal_loss
from mmcv.utils import collect_env, ext_loader
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

pytestmark = pytest.mark.skipif(
    not ext_loader.load_ext("_ext", []).__file__.endswith(".py"), reason="mmcv is compiled"
)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("offset", "kept"), [(0, [1, 2, 0]), (1, [1, 2])])
def test_nms_keeps_the_best_first_and_honours_the_offset(offset, kept, dtype):
    # The first two have an IoU of 2/6, and of 6/12 when their last pixels count.
    boxes = torch.tensor([[0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 12, 12]], dtype=dtype)
    scores = torch.tensor([0.2, 0.9, 0.5], dtype=dtype)
    assert ops.nms(boxes, scores, 0.4, offset=offset)[1].tolist() == kept


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_roi_align_averages_the_cells_of_a_box(dtype):
    features = torch.arange(2 * 6 * 8, dtype=dtype).reshape(2, 1, 6, 8)
    rois = torch.tensor([[1.0, 4, 0, 12, 12]])
    pooled = ops.RoIAlign((3, 2), spatial_scale=0.5)(features, rois)
    expected = torch.nn.functional.avg_pool2d(features[1:, :, :, 2:6].float(), 2)
    torch.testing.assert_close(pooled, expected.to(dtype))


def test_roi_align_has_the_gradient_of_its_values():
    torch.manual_seed(0)
    features = torch.rand(2, 2, 5, 6, dtype=torch.float64, requires_grad=True)
    rois = torch.tensor([[0, 0.3, 1.2, 9.1, 7.7], [1, 2, 2, 5, 9]], dtype=torch.float64)
    layer = ops.RoIAlign((2, 3), spatial_scale=0.5)
    assert torch.autograd.gradcheck(lambda x: layer(x, rois), [features])


@pytest.mark.parametrize("weights", [None, torch.tensor([1.0, 2, 3, 4])])
def test_the_focal_loss_and_its_gradient_equal_mmdets(weights):
    torch.manual_seed(0)
    logits = torch.randn(5, 4, requires_grad=True)
    labels = torch.tensor([0, 3, 1, 2, 4 if weights is None else 0])
    ours = sigmoid_focal_loss(logits, labels, 2.0, 0.25, weights, "sum")
    row_weights = None if weights is None else weights[labels]
    reference = py_sigmoid_focal_loss(
        logits, torch.eye(5)[labels, :4], row_weights, reduction="sum"
    )
    torch.testing.assert_close(ours, reference)
    torch.testing.assert_close(*(torch.autograd.grad(x, logits) for x in (ours, reference)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 2e-2)])
def test_the_gpus_way_to_deformable_attention_equals_the_cpus(dtype, tolerance):
    torch.manual_seed(0)
    shapes, starts = torch.tensor([[3, 4], [2, 2]]), torch.tensor([0, 12])
    sizes = (2, 16, 2, 3), (2, 5, 2, 2, 4, 2), (2, 5, 2, 2, 4)
    value, *others = leaves = [torch.rand(size).half().float().requires_grad_() for size in sizes]
    ours = attention.MultiScaleDeformableAttnFunction.apply(
        value.to(dtype), shapes, starts, *others, 64
    )
    assert ours.dtype == dtype
    reference = attention.multi_scale_deformable_attn_pytorch(value, shapes, *others)
    weights = torch.rand(reference.shape)
    results = ((x.float(), torch.autograd.grad(x, leaves, weights)) for x in (ours, reference))
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


def test_mmcv_describes_the_environment(monkeypatch):
    monkeypatch.setattr("mmcv.utils.env.mmengine_collect_env", dict)  # which is slow
    described = collect_env()
    assert described["MMCV Compiler"] == described["MMCV CUDA Compiler"] == "n/a"


def test_other_ops_say_what_they_need():
    with pytest.raises(NotImplementedError, match="softnms needs an mmcv with compiled ops"):
        ops.soft_nms(torch.rand(2, 4), torch.rand(2))
    with pytest.raises(NotImplementedError, match="pool_mode='max'"):
        ops.RoIAlign(2, pool_mode="max")(torch.rand(1, 1, 4, 4), torch.rand(1, 5))
