"""Bayesian learning of the latent causes of scenes (Orbán, Fiser, Aslin & Lengyel 2005, 2008)."""

from perceptlib.chunks.associative import AssociativeLearner
from perceptlib.chunks.baselines import (
    CrossCorrelation,
    FixedNetwork,
    PairFrequency,
    ShapeFrequency,
    rival_table,
)
from perceptlib.chunks.choices import fit_beta, fit_choices
from perceptlib.chunks.curve import LearningCurve, learning_curve, learning_curve_steps
from perceptlib.chunks.designs.choice_tests import ChoiceTest
from perceptlib.chunks.designs.design import Design
from perceptlib.chunks.designs.experiments import bars, experiment, pilot, places_alone
from perceptlib.chunks.designs.reading import read_scenes
from perceptlib.chunks.designs.scenes import Grids, Scenes, as_grids, as_scenes
from perceptlib.chunks.designs.statistics import participants_needed, score_choices
from perceptlib.chunks.human_data import compare_learners, compare_with_people, learn_experiments
from perceptlib.chunks.models.priors import PAPER_WIDTHS, PlacesPrior, Prior
from perceptlib.chunks.models.selection import suggest_prior
from perceptlib.chunks.network import Network, PlacesNetwork
from perceptlib.chunks.posterior import Posterior, load_posterior
from perceptlib.chunks.sampler import MOVES, SIMPLE_MOVES, ConvergenceWarning, Sampler, Step, learn
from perceptlib.io.choices import read_choices

__all__ = [
    "MOVES",
    "PAPER_WIDTHS",
    "SIMPLE_MOVES",
    "AssociativeLearner",
    "ChoiceTest",
    "ConvergenceWarning",
    "CrossCorrelation",
    "Design",
    "FixedNetwork",
    "Grids",
    "LearningCurve",
    "Network",
    "PairFrequency",
    "PlacesNetwork",
    "PlacesPrior",
    "Posterior",
    "Prior",
    "Sampler",
    "Scenes",
    "ShapeFrequency",
    "Step",
    "as_grids",
    "as_scenes",
    "bars",
    "compare_learners",
    "compare_with_people",
    "experiment",
    "fit_beta",
    "fit_choices",
    "learn",
    "learn_experiments",
    "learning_curve",
    "learning_curve_steps",
    "load_posterior",
    "participants_needed",
    "pilot",
    "places_alone",
    "read_choices",
    "read_scenes",
    "rival_table",
    "score_choices",
    "suggest_prior",
]
