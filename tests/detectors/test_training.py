"""The training loop, the convolutions and the fused layers, checked against torch's own."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from asdlib.detectors import make, training
from asdlib.detectors.autoencoder import build_dense_network
from asdlib.detectors.convolutions import Im2colConv2d, OverlapAddConvTranspose2d
from asdlib.detectors.fused_layers import apply_convolutions, backpropagate_mse
from asdlib.detectors.ganomaly_network import build_convolutions


@pytest.mark.parametrize("anneal", [False, True])
def test_training_equals_torchs_adam_and_schedule(anneal, monkeypatch):
    monkeypatch.setenv("ASDLIB_BFLOAT16", "0")
    torch.manual_seed(0)
    actual = nn.Sequential(nn.Conv2d(3, 4, 2), nn.Tanh(), nn.Conv2d(4, 1, 2))
    actual.to(memory_format=torch.channels_last)
    expected, batches = copy.deepcopy(actual), torch.randn(6, 8, 3, 4, 4)
    history = training.train_network(
        actual,
        lambda x: {"loss": actual(x).square().mean()},
        batches,
        len(batches),
        learning_rate=0.01,
        betas=(0.5, 0.99),
        anneal=anneal,
    )
    optimizer, losses = torch.optim.Adam(expected.parameters(), 0.01, (0.5, 0.99)), []
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for x in batches:
        optimizer.zero_grad()
        (loss := expected(x).square().mean()).backward()
        optimizer.step()
        if anneal:
            schedule.step()
        losses.append(loss.item())
    assert history.loss.tolist() == pytest.approx(losses, rel=1e-3)
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("layer_class", [Im2colConv2d, OverlapAddConvTranspose2d])
@pytest.mark.parametrize(
    ("shape", "geometry"),
    [
        ((1, 10, 16), (4, (4, 4), (2, 2), (1, 1))),
        ((4, 5, 8), (1, (4, 4), (2, 2), (1, 1))),
        ((6, 1, 4), (3, (1, 4), (1, 1), (0, 0))),
        ((3, 1, 8), (4, (1, 2), (1, 2), (0, 0))),
        ((3, 4, 9), (5, (3, 4), (1, 3), (0, 1))),
    ],
)
def test_convolution_equals_torchs_with_its_gradients(layer_class, shape, geometry):
    torch.manual_seed(0)
    layer = layer_class(shape[0], *geometry, bias=False).double()
    x = torch.randn(3, *shape, dtype=torch.double, requires_grad=True)
    outputs = layer(x), super(layer_class, layer).forward(x)
    torch.testing.assert_close(*outputs)
    gradients = (torch.autograd.grad(y.sin().sum(), [x, layer.weight]) for y in outputs)
    torch.testing.assert_close(*gradients)


def randomize_and_copy(network):
    """Give every parameter of ``network`` a random value, and return a copy in 64 bits."""
    for parameter in network.parameters():
        nn.init.normal_(parameter)
    return copy.deepcopy(network).double()


def assert_same_gradients_and_statistics(network, reference):
    assert not network[1].num_batches_tracked  # torch's own layer would have counted the batch
    actual, expected = (
        [p.grad for p in module.parameters()] + [b for b in module.buffers() if b.ndim]
        for module in (network, reference)
    )
    for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
        assert (actual_tensor - expected_tensor).norm() <= 1e-4 * expected_tensor.norm()


@pytest.mark.parametrize(("shape", "layers"), [((31, 12), (200, 7, 3)), ((512, 128), (64, 8))])
def test_backpropagate_mse_equals_autograd(shape, layers):
    torch.manual_seed(0)
    network, x = build_dense_network(shape[1], layers), torch.randn(shape)
    reference = randomize_and_copy(network)
    expected = nn.functional.mse_loss(reference(x.double()), x.double())
    expected.backward()
    assert backpropagate_mse(network, x).item() == pytest.approx(expected.item(), rel=1e-5)
    assert_same_gradients_and_statistics(network, reference)


@pytest.mark.parametrize(
    ("build_network", "shape"),
    [
        (lambda: build_convolutions(32, 3, 5, "swish"), (7, 1, 10, 32)),
        (lambda: build_convolutions(64, 4, 5, "relu")[:-1], (8, 1, 10, 64)),
        (lambda: build_convolutions(16, 4, 5, "swish", decode=True), (6, 5, 1, 1)),
    ],
)
def test_fused_convolutions_equal_torchs_layers(build_network, shape):
    torch.manual_seed(0)
    network, x = build_network(), torch.randn(shape)
    reference = randomize_and_copy(network)
    output, expected = apply_convolutions(network, x), reference(x.double())
    assert (output - expected).norm() <= 1e-5 * expected.norm()
    output.backward(output_gradient := torch.randn_like(output))
    expected.backward(output_gradient.double())
    assert_same_gradients_and_statistics(network, reference)


def test_fused_swish_is_accurate_far_from_zero_and_keeps_nan():
    network = nn.Sequential(nn.Identity(), nn.BatchNorm2d(4), nn.SiLU())
    scale = network[1].weight.data = torch.tensor([1, 10, 1e4, torch.nan])
    x = torch.linspace(-1, 1, 10_000).view(-1, 1, 1, 1).repeat(1, 4, 1, 1)
    actual, expected = (y.flatten(1) / scale for y in (apply_convolutions(network, x), network(x)))
    torch.testing.assert_close(actual, expected, rtol=0, atol=2e-6, equal_nan=True)


NETWORK_DETECTORS = [
    "autoencoder(epochs=5, batch_size=64)",
    "ganomaly(steps=5, batch_size=8, n_mels=128, width=4)",
    "embedding(steps=5, batch_size=8, width=8, mixup=True, learning_rate=2e-4)",
]


def train_on_noise(name):
    detector, features = make(name), np.random.default_rng(0).normal(size=(4, 80, 128))
    detector.learn(list(features.astype(np.float32)), np.zeros(len(features)))
    return detector


@pytest.mark.parametrize("name", NETWORK_DETECTORS)
def test_training_in_bfloat16_approximates_training_in_32_bits(name, monkeypatch):
    monkeypatch.setattr(training, "has_fast_bfloat16", lambda: False)
    expected = train_on_noise(name).history_
    monkeypatch.setattr(training, "has_fast_bfloat16", lambda: True)
    actual = train_on_noise(name).history_
    assert not actual.equals(expected)
    np.testing.assert_allclose(actual, expected, rtol=0.05)


def test_the_autoencoder_and_ganomaly_train_through_the_fused_layers(monkeypatch):
    monkeypatch.setattr(training, "has_fast_bfloat16", lambda: False)
    autoencoder, ganomaly = map(train_on_noise, NETWORK_DETECTORS[:2])
    for network in (autoencoder.network_, ganomaly.generator_, ganomaly.discriminator_):
        counts = [b for name, b in network.named_buffers() if name.endswith("num_batches_tracked")]
        assert counts and not any(counts)  # torch's own layers count their batches


def test_a_frozen_layer_a_single_patch_and_64_bits_use_torchs_layers():
    network, x = build_convolutions(16, 2, 4, "swish"), torch.randn(3, 1, 10, 16)
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        apply_convolutions(network, x[:1])
    double_network = build_convolutions(16, 2, 4, "swish").double()
    assert apply_convolutions(double_network, x.double()).dtype == torch.float64
    assert double_network[1].num_batches_tracked == 1  # only torch's own layer counts batches
    variance = network[1].eval().running_var.clone()
    apply_convolutions(network, x)
    assert torch.equal(network[1].running_var, variance)


@pytest.mark.parametrize("name", NETWORK_DETECTORS[1:])
def test_training_without_autograd_raises_instead_of_learning_nothing(name):
    with torch.no_grad(), pytest.raises(RuntimeError, match="does not require grad"):
        train_on_noise(name)


class SingleDeviceMode(TorchDispatchMode):
    """Fails if an operation other than a copy has tensors on two devices."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        devices = {leaf.device for leaf in tree_leaves([args, kwargs]) if torch.is_tensor(leaf)}
        assert len(devices) <= 1 or operation is torch.ops.aten.copy_.default, operation
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("name", NETWORK_DETECTORS)
def test_training_keeps_every_tensor_on_the_selected_device(name, monkeypatch):
    """The meta device stands in for a GPU. It has no values, so the final copy to the CPU fails."""
    monkeypatch.setattr(training, "select_device", lambda: torch.device("meta"))
    with SingleDeviceMode(), pytest.raises(NotImplementedError, match="copy out of meta") as error:
        train_on_noise(name)
    (frame,) = (entry for entry in error.traceback if entry.name == "train_network")
    assert str(frame.statement).strip() == "network.cpu().eval()"
