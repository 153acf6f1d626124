"""Method-specific behaviour, checked against worked examples and scikit-learn."""

import math
import tracemalloc
import warnings

import numpy as np
import pytest
import torch
from sklearn.covariance import ledoit_wolf, ledoit_wolf_shrinkage

from asdlib.detectors import ganomaly_network as gan
from asdlib.detectors import make
from asdlib.detectors.autoencoder import build_dense_network
from asdlib.detectors.dictionary import compute_continuous_score
from asdlib.detectors.embedding_network import apply_mixup, generate_batches
from asdlib.detectors.neighbours import Neighbours, compute_shrinkage, compute_whitening
from asdlib.detectors.training import Windows, compute_gradients


@pytest.mark.parametrize(
    ("frame_count", "outlier_rate"), [(9, 0), (9, 0.5), (313, 0.7), (313, 1), (5000, 1)]
)
def test_the_continuous_score_is_the_logarithm_of_equation_2(frame_count, outlier_rate):
    is_outlier = np.random.default_rng(0).random(frame_count) < outlier_rate
    total = increment = 0
    for label in is_outlier:
        increment = max(1, 2 * increment) if label else 0
        total += increment
    assert compute_continuous_score(is_outlier) == pytest.approx(math.log2(1 + total))


@pytest.mark.parametrize(
    ("name", "widths"),
    [
        ("baseline", [128, 128, 128, 128, 8, 128, 128, 128, 128, 640]),
        ("autoencoder", [64, 32, 16, 8, 16, 32, 64, 128]),
    ],
)
def test_the_dense_networks_have_the_published_widths(name, widths):
    detector = make(name)
    network = build_dense_network(128 * detector.context, detector.layers)
    assert [layer.out_features for layer in network if isinstance(layer, torch.nn.Linear)] == widths


def test_windows_are_views_that_never_span_two_clips():
    windows = Windows([np.full((n, 4), n, np.float32) for n in (12, 15)], 10)
    assert windows.view.untyped_storage().data_ptr() == windows.frames.untyped_storage().data_ptr()
    batch = next(windows.batches(100))
    assert sorted(batch.mean((1, 2)).tolist()) == [12] * 3 + [15] * 6


def test_attention_is_equations_1_and_2():
    torch.manual_seed(0)
    attention, x = gan.FrequencyAttention(64), 3 * torch.randn(5, 10, 64)
    gates = torch.sigmoid(x @ attention.dense.weight.T + attention.dense.bias)
    torch.testing.assert_close(attention(x), 64 * gates / gates.sum(-1, keepdim=True))
    torch.testing.assert_close(attention(1e3 * x).sum(-1), torch.full((5, 10), 64.0))


@pytest.mark.parametrize("activation", list(gan.ACTIVATIONS))
def test_each_network_gets_the_gradient_of_only_one_loss(activation):
    torch.manual_seed(0)
    generator, discriminator = (
        gan.Generator(64, 4, 8, activation),
        gan.Discriminator(64, 4, activation),
    )
    terms = {"adversarial": 1, "reconstruction": 50, "latent": 1}
    losses = gan.compute_losses(generator(torch.randn(8, 10, 64)), discriminator, terms)
    weights = {
        "generator": [*generator.parameters()],
        "discriminator": [*discriminator.parameters()],
    }
    compute_gradients(losses, weights)
    for name, parameters in weights.items():
        expected = torch.autograd.grad(losses[name], parameters, retain_graph=True)
        assert all(gradient.any() for gradient in expected)
        torch.testing.assert_close([weight.grad for weight in parameters], list(expected))


@pytest.mark.parametrize(
    "override",
    [
        {"attention": False},
        {"target": "weighted"},
        {"activation": "trained_swish"},
        {"w_adversarial": 0},
        {"w_reconstruction": 0},
        {"w_latent": 0},
        {"n_mels": 128},
    ],
)
def test_each_ganomaly_option_changes_the_scores(override, tiny_clips):
    train = tiny_clips[tiny_clips.split == "train"]
    defaults = {"steps": 5, "width": 4, "scoring": "reconstruction"}
    scores = [
        make("ganomaly", "quick", **s).fit(train).held_out_.score
        for s in (defaults, defaults | override)
    ]
    assert (scores[0] != scores[1]).any()


def test_sequential_and_parallel_training_give_equal_embeddings(monkeypatch):
    clips = list(np.random.default_rng(0).normal(size=(6, 80, 12)).astype(np.float32))
    threads, embeddings = torch.get_num_threads(), []
    for thread_count in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", thread_count)
        detector = make("embedding", steps=20, width=8, n_networks=3)
        detector.learn(clips, np.array(["a"] * 6))
        embeddings.append(detector.embed(clips[0]))
    np.testing.assert_array_equal(*embeddings)
    assert not np.allclose(*embeddings[0][:2]) and torch.get_num_threads() == threads


@pytest.mark.parametrize("shape", [(5, 40), (200, 12), (30, 30), (9, 1), (1, 6)])
def test_shrinkage_equals_scikit_learns(shape):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1]))
    with warnings.catch_warnings(action="ignore"):  # of a single row
        expected = ledoit_wolf_shrinkage(rows, assume_centered=True)
    assert compute_shrinkage(rows, rows.T @ rows / len(rows)) == pytest.approx(expected, abs=1e-12)


def test_whitening_inverts_ledoit_and_wolfs_covariance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 50)) @ rng.normal(size=(50, 50))
    x = (x - x.mean(0)) / x.std(0)
    whitening = compute_whitening(x)
    np.testing.assert_allclose(np.linalg.inv(whitening @ whitening.T), ledoit_wolf(x)[0], atol=5e-3)


def test_density_normalisation_lowers_the_false_positive_rate_of_a_rare_domain():
    rng = np.random.default_rng(0)
    common, rare = rng.normal(0, 1, (400, 8)), rng.normal(6, 2, (103, 8))
    train, rates = np.vstack([common[:300], rare[:3]]), {}
    for k in (None, 4):
        model = Neighbours(train, np.zeros(303), k)
        threshold = np.quantile([model.score(clip, 0) for clip in common[300:]], 0.9)
        rates[k] = np.mean([model.score(clip, 0) > threshold for clip in rare[3:]])
    assert rates[4] < 0.2 and rates[None] > 0.8


def test_the_class_label_encodes_unit_and_augmentation():
    torch.manual_seed(0)
    frames = 1000 * torch.arange(400.0)[:, None] + torch.arange(128)  # 1000 * time + band
    crops, classes = next(
        generate_batches(frames, [200, 200], np.array(["a", "b"]), [0, 3], [1, 2], 99)
    )
    unit, shifted, faster = (
        crops[:, 0, 0] >= 2e5,
        crops[:, 0, 0] % 1000 == 3,
        crops.diff(dim=1) > 1500,
    )
    assert torch.equal(classes.argmax(1), 4 * unit + 2 * shifted + faster[:, 0, 0])
    mixed, mixed_labels = apply_mixup(classes[:, None], classes)
    torch.testing.assert_close(mixed[:, 0], mixed_labels)


def test_memory_for_local_density_is_below_that_of_the_distance_matrix():
    vectors = np.random.default_rng(0).normal(size=(8000, 8))
    tracemalloc.start()
    Neighbours(vectors, np.zeros(8000), 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2  # the full distance matrix takes eight times as many bytes


def test_either_member_of_the_ensemble_can_dominate_the_pooled_score():
    one, both, neither = make("ensemble").pool(np.array([[6.0, 6, 0], [0, 6, 0]]))
    assert (one, both, neither) == pytest.approx((math.log((math.exp(6) + 1) / 2), 6, 0))
    assert list(make("ensemble").build_members()) == ["gaussian", "embedding"]


def test_gaussian_subtracts_a_fraction_of_a_positive_level_score():
    detector = make("gaussian", views=("tones", "level"))
    detector.members_ = detector.build_members()
    z_scores = np.array([[3.0, 3, 3, 0], [0, 2, -40, 4]])
    np.testing.assert_allclose(detector.pool(z_scores), [3, 2.5, 3, 3])
    detector = make("gaussian", views=("tones", "peaks"))
    detector.members_ = detector.build_members()
    np.testing.assert_allclose(detector.pool(z_scores), [3, 3, 3, 4])
