"""The sample size of a shapes study."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from perceptlib.chunks import participants_needed
from perceptlib.errors import InputError


@pytest.mark.parametrize(("percent", "trials", "sd"), [(60, 8, 15), (55, 36, 8), (40, 4, 5)])
def test_simulated_studies_reach_the_requested_power(percent, trials, sd):
    participant_count, rng = participants_needed(percent, trials, sd=sd), np.random.default_rng(0)
    concentration = percent * (100 - percent) / sd**2 - 1
    true_scores = rng.beta(
        concentration * percent / 100, concentration * (1 - percent / 100), (4000, participant_count)
    )
    scores = rng.binomial(trials, true_scores) / trials
    assert (ttest_1samp(scores, 0.5, axis=1).pvalue < 0.05).mean() == pytest.approx(0.81, abs=0.03)


def test_limit_of_many_trials_is_the_standard_t_test():
    assert participants_needed(60, 10**9, sd=20) == 34  # Cohen's d of 0.5
    assert participants_needed(100, 1) == 2


@pytest.mark.parametrize("percent", [0.72, 50, 101])
def test_proportion_chance_level_and_out_of_range_percent_are_rejected(percent):
    with pytest.raises(InputError) as error:
        participants_needed(percent, 10)
    assert (error.value.parameter, error.value.value) == ("percent", percent)
