import pytest
import torch
from mmengine.optim import build_optim_wrapper

import sampfx.plugin  # noqa: F401


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_step_computes_in_the_hardwares_type_and_keeps_float32_weights(dtype, monkeypatch):
    monkeypatch.setattr("sampfx.engine.bfloat16_training.fast_dtype", lambda _: dtype)
    model = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    config = {"type": "BFloat16OptimWrapper", "optimizer": {"type": "SGD", "lr": 0.5}}
    wrapper = build_optim_wrapper(model, config)
    with wrapper.optim_context(model):
        output = model(torch.tensor([[1.0, 2.0]]))
    wrapper.update_params(output.sum())
    assert output.dtype == dtype
    torch.testing.assert_close(model.weight.detach(), torch.tensor([[-0.5, -1.0]]))
