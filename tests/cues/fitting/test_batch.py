"""``cues.fit_many``: failures, parallel backends and checkpoints."""

import os
from functools import partial

import joblib
import numpy as np
import pytest

from perceptlib import cues
from perceptlib.cues.fitting import batch
from perceptlib.errors import InputError
from tests.cues.subjects import (
    BUTTONS,
    FAST_OPTIONS,
    fit_calibrated,
    get_group_fits,
    simulate_group,
    simulate_subject,
)


def test_batch_fit_equals_individual_fit():
    fits, trials = get_group_fits(), simulate_group()
    assert (fits.subjects, len(fits)) == ([1, 2, 3, 4], 12)
    assert (
        fits["Bresciani", 3].parameters
        == fit_calibrated(cues.Bresciani, BUTTONS, trials.query("subject == 3")).parameters
    )
    sigmas = [fit.observer.sigma_a for fit in fits.of("Bresciani")]
    row = fits.summary().loc["Bresciani", "sigma_a"]
    assert (row["mean"], row["sem"]) == pytest.approx((np.mean(sigmas), np.std(sigmas, ddof=1) / 2))


def test_failure_does_not_affect_other_fits():
    trials = simulate_group(3)
    trials.loc[600, "r_a"] = 7.0
    with pytest.warns(UserWarning, match=r"2 of 6 fits failed.*subject 2.*row 600"):
        fits = cues.fit_many([cues.Bresciani, cues.Fusion], BUTTONS, trials, progress=False, **FAST_OPTIONS)
    assert fits.subjects == [1, 3]
    assert "failed: r_a is 7.0" in fits.to_csv()
    assert cues.Fits.from_json(fits.to_json()).failures == fits.failures
    assert cues.compare(fits).left_out == [2]


def test_invalid_arguments_raise():
    trials = simulate_group(2)
    with pytest.raises(InputError, match="'mle'"):
        cues.fit_many(cues.Fusion, BUTTONS, trials, objective="mle", **FAST_OPTIONS)
    with pytest.raises(TypeError, match="fix"):
        cues.fit_many(cues.Fusion, BUTTONS, trials, fix={}, **FAST_OPTIONS)
    with pytest.raises(InputError, match=r"\['Fusion', 'Fusion'\]"):
        cues.fit_many([cues.Fusion, cues.Fusion], BUTTONS, trials, **FAST_OPTIONS)
    with pytest.raises(InputError, match="row 5"):
        cues.fit_many(cues.Fusion, BUTTONS, trials.assign(subject=trials["subject"].mask(trials.index == 5)))


def test_shared_option_applies_only_to_models_with_parameter():
    fits = cues.fit_many(
        [cues.Fusion, cues.Bresciani], BUTTONS, simulate_subject(), fixed={"sigma_p": 12}, paper=True
    )
    assert [len(fit.parameters) for fit in fits] == [2, 3]
    with pytest.raises(InputError, match="'p_common'"):
        cues.fit_many(
            [cues.Fusion, cues.Bresciani],
            BUTTONS,
            simulate_subject(),
            fixed={"p_common": 0.5},
            **FAST_OPTIONS,
        )


def test_by_accepts_several_columns_or_none():
    trials = simulate_group(2).assign(half=np.arange(1050) % 2)
    assert cues.fit_many(cues.Fusion, BUTTONS, trials, by=["subject", "half"], **FAST_OPTIONS).subjects == [
        "1, 0",
        "1, 1",
        "2, 1",
        "2, 0",
    ]
    assert (
        cues.fit_many({"custom": cues.Fusion}, BUTTONS, trials, by=None, **FAST_OPTIONS)[
            "custom", "pooled"
        ].n_trials
        == 1050
    )
    with pytest.raises(InputError, match="2 subjects"):
        cues.fit_many(cues.Fusion, BUTTONS, trials, by="half", **FAST_OPTIONS)


@pytest.mark.parametrize(("threshold", "expected"), [(batch.MIN_PARALLEL_TRIALS, [1]), (2000, [-1])])
def test_workers_start_only_above_trial_threshold(monkeypatch, threshold, expected):
    requested_n_jobs, progress_calls, parallel_class = [], [], joblib.Parallel
    monkeypatch.setattr(
        joblib,
        "Parallel",
        lambda n_jobs, **options: requested_n_jobs.append(n_jobs) or parallel_class(1, **options),
    )
    monkeypatch.setattr(batch, "MIN_PARALLEL_TRIALS", threshold)
    fits = cues.fit_many(
        cues.Fusion,
        BUTTONS,
        simulate_group(),
        progress=lambda *counts: progress_calls.append(counts),
        **FAST_OPTIONS,
    )
    assert requested_n_jobs == expected
    assert progress_calls == [(done_count, 4) for done_count in (1, 2, 3, 4)]
    assert fits.to_csv() == get_group_fits().of("Fusion").to_csv()


def test_multiprocessing_backend_matches_serial():
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        fits = cues.fit_many(cues.Bresciani, BUTTONS, simulate_group(), **FAST_OPTIONS)
    assert fits.to_csv() == get_group_fits().of("Bresciani").to_csv()


def compute_half_or_exit(number):
    """Return half of ``number``, but end the worker process if it is 3."""
    return os._exit(1) if number == 3 else number / 2


def test_killed_worker_loses_only_its_job():
    results = batch.run_jobs(
        {number: partial(compute_half_or_exit, number) for number in range(2, 6)}, n_jobs=2, default_n_jobs=1
    )
    assert dict(results) == {2: 1, 3: None, 4: 2, 5: 2.5}


def test_interrupted_batch_returns_finished_fits_and_resumes(tmp_path):
    def interrupt_after_two_fits(done_count, total_count):
        """Imitate Ctrl-C after the second fit."""
        if done_count == 2:
            raise KeyboardInterrupt

    path, done_counts = tmp_path / "fits.json", []
    with pytest.warns(UserWarning, match="2 of 4 fits.*interrupted"):
        fits = cues.fit_many(
            cues.Fusion,
            BUTTONS,
            simulate_group(),
            progress=interrupt_after_two_fits,
            resume=path,
            **FAST_OPTIONS,
        )
    assert fits.subjects == cues.load_fits(path).subjects == [1, 2]
    fits = cues.fit_many(
        cues.Fusion,
        BUTTONS,
        simulate_group(),
        progress=lambda done_count, _: done_counts.append(done_count),
        resume=path,
        **FAST_OPTIONS,
    )
    assert done_counts == [3, 4]
    assert fits.to_csv() == cues.load_fits(path).to_csv() == get_group_fits().of("Fusion").to_csv()
    for trials, options in [(simulate_group()[1:], {}), (simulate_group(), {"fixed": {"sigma_p": 9}})]:
        with pytest.raises(InputError, match=r"fits\.json"):
            cues.fit_many(cues.Fusion, BUTTONS, trials, resume=path, **options, **FAST_OPTIONS)
    cues.fit_many({"more": cues.Fusion}, BUTTONS, simulate_subject(), resume=path, **FAST_OPTIONS)
    assert len(cues.load_fits(path)) == 5


def test_output_is_encodable_as_cp1252():
    fits = get_group_fits()
    for result in (fits, fits["Fusion", 1], cues.compare(fits)):
        assert str(result).encode("cp1252", "replace").decode("cp1252") == str(result)


def test_dask_backend_matches_serial():
    distributed = pytest.importorskip("distributed")
    loopback_options = {"host": "127.0.0.1", "dashboard_address": None}
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, scheduler_kwargs=scheduler_options, **loopback_options
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        fits = cues.fit_many(cues.Bresciani, BUTTONS, simulate_group(), **FAST_OPTIONS)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert fits.to_csv() == get_group_fits().of("Bresciani").to_csv()
