"""bcitoolbox 0.3.0, set up with the same trials and observer, as a baseline. Its GUI is never started."""

import bcitoolbox
import pandas as pd

from perceptlib import cues

#: Our name for each parameter, and bcitoolbox's.
PARAMETER_NAMES = {
    "p_common": "p_common",
    "sigma_v": "sigma_visual",
    "sigma_a": "sigma_auditory",
    "sigma_p": "sigma_prior",
    "mu_p": "mu_prior",
}


def build_data(trials: pd.DataFrame) -> bcitoolbox.Data:
    stimuli, reports = (
        trials[columns].to_numpy(float)[:, :, None] for columns in (["s_v", "s_a"], ["r_v", "r_a"])
    )
    return bcitoolbox.Data(stimuli, reports, ["visual", "auditory"], ["value"])


def build_model(data: bcitoolbox.Data, task: cues.Task, strategy: str = "averaging") -> bcitoolbox.Model:
    """Build causal inference with p_common and the three sigmas free, and the prior's mean fixed at 0."""
    model = bcitoolbox.Model.from_data(data, strategy=strategy)
    model.set_response("discrete" if isinstance(task, cues.Buttons) else "continuous")
    model.fix("mu_prior", 0.0)
    return model


def convert_parameters(observer: cues.CausalInference) -> dict[str, float]:
    """Return the observer's parameters under bcitoolbox's names, for ``model.predict(data, values)``."""
    return {baseline_name: getattr(observer, name) for name, baseline_name in PARAMETER_NAMES.items()}
