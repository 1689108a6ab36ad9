"""The coding exercises of lessons 4 to 6."""

from collections.abc import Callable

import numpy as np
from numpy import array, exp, log
from numpy.typing import NDArray
from scipy.special import expit

from perceptlib.exercises.checking import CodingExercise


def _run_metropolis(
    scores: list[float], steps: list[int], draws: list[float], *, acceptance: Callable[[float], float] = float
) -> list[int]:
    """Return the states of a Metropolis chain on a ring; ``acceptance`` maps a score ratio to a threshold."""
    states = [0]
    for step, draw in zip(steps, draws, strict=True):
        state = states[-1]
        proposal = (state + step) % len(scores)
        states.append(proposal if draw < acceptance(scores[proposal] / scores[state]) else state)
    return states[1:]


def _drop_repeats(states: list[int]) -> list[int]:
    """Remove each state that equals the previous one, the initial state being 0."""
    return [
        state for state, previous_state in zip(states, [0, *states], strict=False) if state != previous_state
    ]


def _count_pairs(scenes: NDArray, first_index: int, second_index: int) -> int:
    """Count the scenes that contain the shapes at ``first_index`` and ``second_index``."""
    return scenes[:, first_index] @ scenes[:, second_index]


_WEIGHTS = array([[12, 9, 0], [0, 4, 7]])
_SCENES = array([[1, 1, 0], [1, 1, 1], [1, 0, 1], [1, 0, 0], [0, 0, 1]])

EXERCISES = {
    # Lesson 4
    "shape_chances": CodingExercise(
        [(array(x), _WEIGHTS) for x in ([1, 0], [1, 1], [0, 0])],
        lambda x, weights: expit(x @ weights - 6),
        {
            "Every shape starts with a drive of −6.": lambda x, weights: expit(x @ weights),
            "Those are the drives. Pass them through the sigmoid.": lambda x, weights: x @ weights - 6,
            "The sigmoid is upside down: it needs e to the minus drive.": lambda x, weights: expit(
                6 - x @ weights
            ),
        },
    ),
    "scene_probability": CodingExercise(
        [(array([1, 1, 0]), array([0.9, 0.8, 0.3])), (array([0, 1, 0]), array([0.5, 0.1, 0.2]))],
        lambda scene, p: np.where(scene, p, 1 - p).prod(),
        {
            "Absent shapes count too, each with 1 − its chance.": (
                lambda scene, p: np.where(scene, p, 1).prod()
            ),
            "All of these must happen, so multiply them.": lambda scene, p: np.where(scene, p, 1 - p).sum(),
        },
    ),
    "evidence": CodingExercise(
        [(array([[0.5, 0.4, 0.1], [0.2, 0.2, 0.9]]),), (array([[0.9, 0.1], [0.3, 0.3], [0.5, 0.6]]),)],
        lambda table: table.prod(axis=1).mean(),
        {
            "That is the best fit, chosen with hindsight. Evidence is the average fit.": (
                lambda table: table.prod(axis=1).max()
            ),
            "One setting must explain all the scenes. Multiply first, and average afterwards.": (
                lambda table: table.mean(axis=0).prod()
            ),
            "Multiply along each row, over the scenes: axis=1.": lambda table: table.prod(axis=0).mean(),
            "A sum grows with the number of settings tried. Take the mean.": (
                lambda table: table.prod(axis=1).sum()
            ),
        },
    ),
    # Lesson 5
    "acceptance": CodingExercise(
        [(-10, -12.3), (-3, -1), (-900, -901)],
        lambda old_score, new_score: min(1, exp(new_score - old_score)),
        {
            "That prefers to go down. The new score goes on top.": lambda old_score, new_score: min(
                1, exp(old_score - new_score)
            ),
            "A chance cannot be above 1.": lambda old_score, new_score: exp(new_score - old_score),
            "These are logarithms: a ratio of scores is e to their difference.": (
                lambda old_score, new_score: min(1, new_score / old_score)
            ),
            "e to the −900 is too small for a computer. Subtract first, and take e to that.": (
                lambda old_score, new_score: min(1, exp(new_score) / exp(old_score))
            ),
        },
    ),
    "walk": CodingExercise(
        [
            ([1, 8, 2, 4], [1, 1, 1, -1, -1], [0.9, 0.5, 0.2, 0.7, 0.6]),
            ([5, 1, 4], [-1, -1, 1, 1], [0.5, 0.8, 0.99, 0.3]),
        ],
        _run_metropolis,
        {
            "A rejected step is a visit too. Write down the place even when the walker stays.": (
                lambda *args: _drop_repeats(_run_metropolis(*args))
            ),
            "This walker only climbs. Go down when the draw is below the ratio.": (
                lambda *args: _run_metropolis(*args, acceptance=lambda ratio: ratio > 1)
            ),
            "The ratio is upside down. The new score goes on top.": lambda *args: _run_metropolis(
                *args, acceptance=lambda ratio: 1 / ratio
            ),
        },
    ),
    # Lesson 6
    "choose_first": CodingExercise(
        [(0.004, 0.00001, 1), (0.004, 0.00001, 0.05), (0.1, 0.3, 0.5)],
        lambda p_target, p_foil, beta: expit(beta * log(p_target / p_foil)),
        {
            "β is left out. It multiplies the log odds.": lambda p_target, p_foil, _: (
                p_target / (p_target + p_foil)
            ),
            "A choice depends on the ratio of the probabilities, not on their difference.": (
                lambda p_target, p_foil, beta: expit(beta * (p_target - p_foil))
            ),
            "That is the chance of choosing the second.": lambda p_target, p_foil, beta: expit(
                beta * log(p_foil / p_target)
            ),
            "Take the logarithm of the ratio first.": lambda p_target, p_foil, beta: expit(
                beta * p_target / p_foil
            ),
        },
    ),
    "cross_correlation": CodingExercise(
        [(_SCENES, 0, 1), (_SCENES, 1, 2)],
        lambda scenes, i, j: (
            _count_pairs(scenes, i, j) / np.sqrt(_count_pairs(scenes, i, i) * _count_pairs(scenes, j, j))
        ),
        {
            "That is the pair's frequency. Divide its count by how common its shapes are.": (
                lambda scenes, i, j: _count_pairs(scenes, i, j) / len(scenes)
            ),
            "Take the square root of the product, so that shapes which never part score 1.": (
                lambda scenes, i, j: (
                    _count_pairs(scenes, i, j) / (_count_pairs(scenes, i, i) * _count_pairs(scenes, j, j))
                )
            ),
            "That is Pearson's correlation, which counts shared absences too. Use the lesson's formula.": (
                lambda scenes, i, j: np.corrcoef(scenes.T)[i, j]
            ),
        },
    ),
}
