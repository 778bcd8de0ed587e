import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sampfx.engine import muon
from sampfx.engine.muon import MuonAdamW, orthogonalise


def test_singular_values_come_near_one():
    torch.manual_seed(0)
    for shape in ((2, 20, 90), (2, 90, 20)):
        values = torch.linalg.svdvals(orthogonalise(1e-4 * torch.randn(shape)))
        assert values.min() > 0.6 and values.max() < 1.25


def test_thin_parameters_follow_adam():
    ours, theirs = (torch.nn.Parameter(torch.arange(5.0)) for _ in range(2))
    steps = MuonAdamW([ours], lr=0.1), torch.optim.Adam([theirs], lr=0.1, betas=(0.9, 0.99))
    for _ in range(5):
        for weight, optimiser in zip((ours, theirs), steps, strict=True):
            weight.grad = weight.detach() - 1.5
            optimiser.step()
    torch.testing.assert_close(ours, theirs)


def muon_step(weight, mean, gradient, lr, decay):
    """The paper's update for one weight, in float64."""
    mean = 0.9 * mean + 0.1 * gradient
    matrix = (0.9 * mean + 0.1 * gradient).flatten(1)
    matrix = matrix / matrix.norm()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix - 4.775 * gram @ matrix + 2.0315 * gram @ gram @ matrix
    size = 0.2 * max(matrix.shape) ** 0.5
    return weight * (1 - lr * decay) - lr * size * matrix.reshape(weight.shape), mean


def test_each_matrix_of_a_batch_goes_on_from_its_stored_state_as_if_alone(monkeypatch):
    monkeypatch.setattr(muon, "fast_dtype", lambda device: torch.float64)
    torch.manual_seed(0)
    shapes = [(16, 4, 3, 3), (40, 20), (16, 4, 3, 3), (40, 20), (40, 20)]
    rates = [0.1, 0.1, 0.1, 0.02, 0.1]
    weights = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
    weights[0] = weights[0].contiguous(memory_format=torch.channels_last)
    optimiser = MuonAdamW([{"params": [w], "lr": lr} for w, lr in zip(weights, rates, strict=True)])
    state = {i: {"step": 7, "mean": torch.randn_like(w)} for i, w in enumerate(weights)}
    expected = []
    for index, weight in enumerate(weights):
        weight.grad = 10**index * torch.randn_like(weight)
        expected.append(muon_step(weight, state[index]["mean"], weight.grad, rates[index], 0.05))
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    optimiser.step()
    torch.testing.assert_close([(w, optimiser.state[w]["mean"]) for w in weights], expected)


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += 1
        return function(*args, **(kwargs or {}))


def test_more_layers_of_one_shape_take_no_more_operations():
    counts = []
    for layers in (2, 12):
        model = torch.nn.Sequential(*(torch.nn.Linear(16, 16) for _ in range(layers)))
        optimiser = MuonAdamW([{"params": [weight]} for weight in model.parameters()])
        model(torch.ones(16)).sum().backward()
        optimiser.step()
        with Operations() as operations:
            optimiser.step()
        counts.append(operations.count)
    assert counts[0] == counts[1] < 60
