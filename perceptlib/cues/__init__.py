"""Cue combination (Beierholm, Körding, Shams & Ma 2007): observers, tasks, predictions and fits."""

from perceptlib.cues.analysis.bias import bias_table, bias_test
from perceptlib.cues.analysis.comparison import Comparison, compare
from perceptlib.cues.analysis.factorial import Factorial, factorial, factorial_models
from perceptlib.cues.analysis.model_selection import model_frequencies
from perceptlib.cues.analysis.planning import (
    Recovery,
    confusion,
    population,
    recover,
    simulate_people,
    trials_needed,
)
from perceptlib.cues.analysis.psychometrics import psychometrics
from perceptlib.cues.experiment import predict, simulate
from perceptlib.cues.fitting.batch import fit_many
from perceptlib.cues.fitting.collection import Fits, load_fits
from perceptlib.cues.fitting.estimation import fit
from perceptlib.cues.fitting.models import MODELS, PAPER_MODELS, Model, models_for
from perceptlib.cues.fitting.proportions import r_squared
from perceptlib.cues.fitting.result import Fit
from perceptlib.cues.likelihood import Likelihood, log_likelihood
from perceptlib.cues.model.encoding import NOISES
from perceptlib.cues.model.grid_prior import GridPrior
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.observers import (
    Bresciani,
    CausalInference,
    FixedCriterion,
    Fusion,
    Roach,
    Segregation,
)
from perceptlib.cues.model.parameters import Location, Probability, Rate, Ratio, Scale
from perceptlib.cues.model.priors import PRIORS
from perceptlib.cues.model.strategies import STRATEGIES
from perceptlib.cues.reading import infer_task, read_trials
from perceptlib.cues.single_trial import infer, posterior_and_responses
from perceptlib.cues.tasks import Buttons, LeftRight, Pointer, Several, Task, TwoInterval, Unity
from perceptlib.cues.tasks.predictions import JudgementPrediction, Prediction, relative_bias

__all__ = [
    "MODELS",
    "NOISES",
    "PAPER_MODELS",
    "PRIORS",
    "STRATEGIES",
    "Bresciani",
    "Buttons",
    "CausalInference",
    "Comparison",
    "Factorial",
    "Fit",
    "Fits",
    "FixedCriterion",
    "Fusion",
    "GridPrior",
    "JudgementPrediction",
    "LeftRight",
    "Likelihood",
    "Location",
    "Model",
    "Observer",
    "Pointer",
    "Prediction",
    "Probability",
    "Rate",
    "Ratio",
    "Recovery",
    "Roach",
    "Scale",
    "Segregation",
    "Several",
    "Task",
    "TwoInterval",
    "Unity",
    "bias_table",
    "bias_test",
    "compare",
    "confusion",
    "factorial",
    "factorial_models",
    "fit",
    "fit_many",
    "infer",
    "infer_task",
    "load_fits",
    "log_likelihood",
    "model_frequencies",
    "models_for",
    "population",
    "posterior_and_responses",
    "predict",
    "psychometrics",
    "r_squared",
    "read_trials",
    "recover",
    "relative_bias",
    "simulate",
    "simulate_people",
    "trials_needed",
]
