"""Networks: the exact likelihood, descriptions and validation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptlib import chunks
from perceptlib.chunks.designs.notation import SHAPE_NAMES
from perceptlib.chunks.models.presence.equations import MAX_HUBS
from perceptlib.errors import InputError
from tests.chunks import reference_presence as reference


@settings(max_examples=150)
@given(
    latent_count=st.integers(0, 8),
    shape_count=st.sampled_from([1, 3, 12, 64]),
    density=st.sampled_from([0.03, 0.2, 0.5, 1]),
    weight_sd=st.sampled_from([1, 12, 300]),  # 300 overflows the linear representation
    shape_bias=st.sampled_from([-30, -6, 0, 5]),
    seed=st.integers(0, 1000),
)
def test_likelihood_equals_sum_over_all_states(
    latent_count, shape_count, density, weight_sd, shape_bias, seed
):
    rng = np.random.default_rng(seed)
    weights = (rng.random((latent_count, shape_count)) < density) * rng.normal(
        weight_sd, weight_sd, (latent_count, shape_count)
    )
    biases = rng.normal(0, weight_sd, latent_count)
    scenes = (rng.random((10, shape_count)) < rng.random((10, 1)))[rng.integers(10, size=25)]
    network = chunks.Network(SHAPE_NAMES[:shape_count], weights, biases, shape_bias)
    expected_log_p = reference.compute_log_probabilities(weights, biases, shape_bias, scenes).sum()
    assert network.log_likelihood(scenes) == pytest.approx(expected_log_p, rel=1e-10, abs=1e-9)


def test_likelihood_is_exact_when_pattern_hash_table_overflows():
    rng = np.random.default_rng(0)
    scenes = rng.random((150_000, 40)) < 0.5
    weights = np.kron(np.eye(2), np.ones(20)) * rng.normal(size=40)
    expected_log_p = reference.compute_log_probabilities(weights, np.zeros(2), -6, scenes).sum()
    assert chunks.Network(SHAPE_NAMES[:40], weights, [0, 0]).log_likelihood(scenes) == pytest.approx(
        expected_log_p
    )


def test_network_over_hub_limit_is_rejected():
    latent_count = MAX_HUBS + 1
    assert chunks.Network("AB", np.ones((latent_count, 2)), np.zeros(latent_count)).log_likelihood(["AB"]) < 0
    with pytest.raises(InputError, match=f"{MAX_HUBS + 1} "):
        chunks.Network("AB", np.ones((latent_count + 1, 2)), np.zeros(latent_count + 1)).log_likelihood(
            ["AB"]
        )


def test_network_reports_chunks_labels_and_rates():
    network = chunks.Network("ABC", [[12, 12, 0], [-9, 0, 12], [0, 0, 0]], [0, np.log(3), 0])
    assert network.chunks == (("A", "B"), ("C",))
    assert repr(network) == "Network(AB, C −A, (empty))"
    assert network.rates == pytest.approx([0.5, 0.75, 0.5])
    assert network.to_frame()["shape"].tolist() == ["A", "B", "A", "C"]


def test_named_scenes_are_matched_by_name():
    network = chunks.Network("ABC", [[12, 12, 0]], [0])
    expected_log_p = network.log_likelihood(["AB"])
    assert network.log_likelihood(chunks.as_scenes([[0, 1, 1]], "CBA")) == expected_log_p


@pytest.mark.parametrize(("weights", "pattern"), [([[1, 2, 3]], r"\(1, 3\)"), ([[1, np.nan]], "NaN")])
def test_invalid_weights_are_rejected(weights, pattern):
    with pytest.raises(InputError, match=pattern):
        chunks.Network("AB", weights, [0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("weight_scale", -2),
        ("weight_mean", np.nan),
        ("complexity", 1.7),
        ("max_parents", 0),
        ("shape_bias", "6"),
    ],
)
def test_invalid_prior_reports_parameter_and_value(name, value):
    with pytest.raises(InputError, match=str(value)) as error:
        chunks.Prior(**{name: value})
    assert error.value.parameter == name
