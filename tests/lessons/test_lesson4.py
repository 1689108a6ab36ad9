"""Verify the numbers, answers and panels of lesson 4 against the library."""

import math

import numpy as np
import pytest

from perceptlib import chunks
from tests.lessons.notebook import Lesson, get_readout

LESSON_NAME = "lesson4_hidden_causes"


@pytest.fixture(scope="module")
def panels():
    """Return the lesson's panels by name, with their jobs finished."""
    lesson = Lesson(LESSON_NAME)
    panels = [*lesson.run_cells(), *(lesson.reveal_panel(i) for i in (0, 1, 3))]
    return dict(
        zip(("scenes", "network", "candidates", "evidence", "learner", "layouts"), panels, strict=True)
    )


def get_bar_heights(panel):
    """Return the values of the panel's bar chart, by label."""
    plot = next(figure.plot for figure in panel.figures if hasattr(figure.plot, "series"))
    return dict(zip(plot.labels, np.transpose(plot.series).squeeze(), strict=True))


def test_every_number_in_the_text_matches_the_library():
    lesson, prior = Lesson(LESSON_NAME), chunks.Prior()
    link_network = chunks.Network("A", [[prior.weight_mean]], [50])
    spontaneous_log_likelihood = chunks.Network("A", np.zeros((0, 1)), []).log_likelihood(["A"])
    lesson.assert_contains(
        f"the chance is about 1 in {round(math.exp(-spontaneous_log_likelihood), -2):.0f}",
        f"missing only about 1 time in {round(math.exp(-link_network.log_likelihood([''])), -2):.0f}",
        f"typical weight of {prior.weight_mean:g}",
        f"a drive of −{-prior.shape_bias:g}",
    )
    assert prior.complexity == 1 / 10
    noise_options = {"shape_bias": -30}
    network = chunks.Network("ABC", [[60, 60, 0], [0, 0, 60]], np.log([3, 1 / 4]), **noise_options)
    percent = 100 * math.exp(network.log_likelihood(["AB"]))
    lesson.assert_answer("The chance of one scene", percent)
    lesson.assert_contains(f"3/4 × 4/5 = {percent:.0f}%")
    joint_network = chunks.Network("AB", [[60, 60]], [0], **noise_options)
    factorized_network = chunks.Network("AB", 60 * np.eye(2), [0, 0], **noise_options)
    scenes = ["AB", "", "AB", "AB", ""]
    lesson.assert_answer(
        "A suspicious coincidence",
        math.exp(joint_network.log_likelihood(scenes) - factorized_network.log_likelihood(scenes)),
    )
    lesson.assert_answer("Repaying the prior", math.ceil(math.log2(100)))
    assert lesson.find_unverified() == []


def test_lower_weights_make_incomplete_combos_probable(panels):
    default_heights = get_bar_heights(panels["network"])
    panels["network"].set_values(weight=6)
    low_weight_heights = get_bar_heights(panels["network"])
    assert (
        default_heights["A"] + default_heights["AC"] < 0.003
        and low_weight_heights["A"] + low_weight_heights["AC"] > 0.12
    )
    assert sum(low_weight_heights.values()) == pytest.approx(1)


def test_true_structure_has_the_highest_likelihood_and_redundant_latents_match_it(panels):
    panel, log_likelihoods = panels["candidates"], []
    for _, rates in panel.controls["rates"].options:
        panel.set_values(rates=rates)
        log_likelihoods.append(panel.figures[0].plot.network.log_likelihood(["AB", "AB", "C", "ABC"]))
    independent_score, true_score, mismatched_score, redundant_score = log_likelihoods
    assert true_score > independent_score > mismatched_score and redundant_score == pytest.approx(
        true_score, abs=0.02
    )


def test_simple_structure_has_more_evidence_only_without_split_scenes(panels):
    evidence = np.array(list(get_bar_heights(panels["evidence"]).values()))
    assert evidence.sum(axis=0) == pytest.approx([1, 1])
    assert evidence[0, 0] > 3 * evidence[0, 1] and (evidence[1:, 0] < evidence[1:, 1]).all()


def test_only_many_outlier_scenes_add_a_latent(panels):
    panel, networks = panels["learner"], {}
    for outlier_count in (1, 4, 16):
        panel.set_values(repeat_count=5, outlier_count=outlier_count)
        panel.wait_for_jobs()
        networks[outlier_count] = panel.figures[0].plot.network
    assert networks[1].labels == networks[4].labels == ("AB", "C")
    assert networks[4].weights[0].sum() < 20  # two links, of 12 each at first
    assert len(networks[16].labels) == 3


@pytest.mark.parametrize(
    ("scene_text", "expected"), [("ab, ab;cd", "AB, CD"), ("123", "Type at least one scene")]
)
def test_scene_text_is_parsed_or_rejected(panels, scene_text, expected):
    panel = panels["learner"]
    panel.set_values(scenes=scene_text, repeat_count=3, outlier_count=0)
    panel.wait_for_jobs()
    assert expected in panel.readout.value + panel.message.value


@pytest.mark.parametrize("seed", range(3))
def test_latent_count_converges_to_the_combo_count(seed):
    for pilot_number, combo_count in ((1, 3), (2, 4)):
        curve = chunks.learning_curve(
            chunks.pilot(pilot_number).scenes(rng=seed), lengths=[1, 10, 30], rng=seed
        )
        assert curve.mean.round().tolist() == [1, combo_count, combo_count]


def test_weak_complexity_penalty_overestimates_the_latent_count():
    sampler = chunks.Sampler(
        chunks.pilot(2).scenes(rng=0)[:1], chunks.Prior(complexity=0.9), rng=0, budget=0.3
    )
    while not sampler.done:
        sampler.advance()
    assert sampler.posterior().traces["latents"].mean() > 4


def test_positions_alone_identify_the_pairs_and_their_layouts(panels):
    panel = panels["layouts"]
    for layout in ("AB", "BA"):
        assert f"it finds {layout} about" in get_readout(panel, count=20, layout=layout)
        assert sorted(panel.figures[1].plot.posterior.best.displays) == [layout, "C/D", "E./.F"]
