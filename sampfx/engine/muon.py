"""Muon (Jordan et al. 2024), which trains small heads in fewer steps than AdamW does."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from mmdet.registry import OPTIMIZERS
from torch import Tensor

from sampfx.models.device.precision import fast_dtype

MIN_SIDE = 16


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.Optimizer):
    """An optimiser that uses Muon for weight matrices and convolutions, and Adam for the rest.

    Muon orthogonalises the momentum of each matrix. torch's own Muon takes only matrices, but
    mmengine builds one optimiser for the whole model. timm's takes over ten times as long for a
    step on a CPU without bfloat16.

    Args:
        lr: The learning rate. Both kinds of step are scaled to Adam's usual size, so they share it.
        weight_decay: It applies only to the parameters that Muon updates.
    """

    def __init__(
        self,
        params: Iterable,
        lr: float = 2e-3,
        weight_decay: float = 0.05,
        betas: tuple[float, float] = (0.9, 0.99),
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "betas": betas})

    @torch.no_grad()
    def step(self, closure: Callable | None = None) -> Any:
        # A `paramwise_cfg` gives each weight a group, so weights are gathered across groups.
        matrices: defaultdict[tuple, list[Tensor]] = defaultdict(list)
        vectors: defaultdict[tuple, list[Tensor]] = defaultdict(list)
        for group in self.param_groups:
            lr, (first, second) = group["lr"], group["betas"]
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self._advance(weight)
                if "square" in state:
                    vectors[lr, state["step"], first, second].append(weight)
                else:
                    matrices[lr, group["weight_decay"], first].append(weight)
        for settings, weights in matrices.items():
            self._step_muon(weights, *settings)
        for settings, weights in vectors.items():
            self._step_adam(weights, *settings)

    def _advance(self, weight: Tensor) -> dict[str, Any]:
        state = self.state[weight]
        if not state:
            state.update(step=0, mean=torch.zeros_like(weight))
            if min(_matrix_shape(weight)) < MIN_SIDE:
                state["square"] = torch.zeros_like(weight)
        state["step"] += 1
        return state

    def _step_muon(self, weights: list[Tensor], lr: float, decay: float, beta: float) -> None:
        gradients: list = [weight.grad for weight in weights]
        means = [self.state[weight]["mean"] for weight in weights]
        torch._foreach_lerp_(means, gradients, 1 - beta)
        nesterov = torch._foreach_lerp(gradients, means, beta)
        torch._foreach_mul_(weights, 1 - lr * decay)

        alike = defaultdict(list)
        for index, weight in enumerate(weights):
            alike[weight.shape, weight.dtype, weight.device].append(index)
        for indices in alike.values():
            batch = torch.stack([nesterov[index] for index in indices])
            directions = orthogonalise(batch.flatten(2)).reshape(batch.shape)
            size = 0.2 * max(_matrix_shape(weights[indices[0]])) ** 0.5
            chosen = [weights[index] for index in indices]
            torch._foreach_sub_(chosen, directions.unbind(), alpha=lr * size)

    def _step_adam(
        self, weights: list[Tensor], lr: float, step: int, first: float, second: float
    ) -> None:
        gradients: list = [weight.grad for weight in weights]
        means = [self.state[weight]["mean"] for weight in weights]
        squares = [self.state[weight]["square"] for weight in weights]
        torch._foreach_lerp_(means, gradients, 1 - first)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - second)
        spreads = torch._foreach_div(squares, 1 - second**step)
        torch._foreach_sqrt_(spreads)
        torch._foreach_add_(spreads, 1e-8)
        torch._foreach_addcdiv_(weights, means, spreads, -lr / (1 - first**step))


def _matrix_shape(weight: Tensor) -> tuple[int, int]:
    return weight.shape[:1].numel(), weight.shape[1:].numel()


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (B, M, N) matrices near 1 by five Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    norms = torch.linalg.vector_norm(wide, dim=(1, 2), keepdim=True)
    wide = (wide / (norms + 1e-12)).to(fast_dtype(matrices.device))
    for _ in range(5):
        gram = torch.bmm(wide, wide.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        wide = torch.baddbmm(wide, polynomial, wide, beta=3.4445)
    return (wide.mT if tall else wide).to(matrices.dtype)
