"""The Ventriloquist dashboard, driven from Python; tests/pages drives it in a browser."""

import io

import ipywidgets
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from perceptlib import cues, published
from perceptlib.widgets.figure import LiveFigure
from perceptlib.widgets.panel import PAGE_LOCK, Banner
from perceptlib.widgets.slider import Slider
from perceptlib.widgets.ventriloquist import Ventriloquist
from perceptlib.widgets.ventriloquist.options import OBSERVERS, PRESETS, TASKS
from perceptlib.widgets.ventriloquist.views import VIEWS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def find_widgets(widget, widget_type, label=""):
    if isinstance(widget, widget_type) and getattr(widget, "description", "").startswith(label):
        yield widget
    for child in getattr(widget, "children", ()):
        yield from find_widgets(child, widget_type, label)


def select_option(page, menu_label, option_label):
    next(find_widgets(page, (ipywidgets.Dropdown, ipywidgets.ToggleButtons), menu_label)).label = option_label


def find_figure(page, name):
    return next(figure for figure in find_widgets(page, LiveFigure) if figure.name == name)


def set_checkbox(page, label, value=True):
    next(find_widgets(page, ipywidgets.Checkbox, label)).value = value


def set_slider(page, name, value):
    next(slider for slider in find_widgets(page, Slider) if f", {name}" in slider.description).value = value


def open_tab(page, title):
    next(find_widgets(page, ipywidgets.ToggleButtons)).value = title


def list_slider_names(page):
    return [slider.description.split(", ")[-1].split()[0] for slider in find_widgets(page, Slider)]


@pytest.mark.parametrize("task", TASKS)
def test_all_options_accept_slider_limits_and_script_reproduces_downloads(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, rng = Ventriloquist(), np.random.default_rng(0)
    select_option(page, "Task", task)
    set_checkbox(page, "More")
    for offset, view_title in enumerate(VIEWS, list(TASKS).index(task)):
        open_tab(page, view_title)
        for observer_name in list(OBSERVERS)[offset % 4 :: 4]:  # across tasks, covers every observer and view
            with page.batch_changes():
                select_option(page, "Observer", observer_name)
                for slider in find_widgets(page, Slider):
                    slider.value = slider.min + rng.uniform(0.1, 0.5) * (slider.max - slider.min)
            with page.batch_changes():
                for menu in find_widgets(page, ipywidgets.Dropdown, "Form"):
                    menu.index = int(rng.integers(len(menu.options)))
                for checkbox in [
                    *find_widgets(page, ipywidgets.Checkbox, "A fixed"),
                    *find_widgets(page, ipywidgets.Checkbox, "Flat"),
                ]:
                    checkbox.value = bool(rng.random() < 0.3)
            assert_script_reproduces_downloads(page, tmp_path)
            with page.batch_changes():
                for slider in find_widgets(page, Slider):
                    slider.value = rng.choice([slider.min, slider.max])
            assert page.message.value == "", (view_title, page.observer)


def assert_script_reproduces_downloads(page, output_directory):
    exec(page.build_code(), {})
    downloads = [figure.build_file("CSV") for figure in find_widgets(page, LiveFigure) if figure.files]
    assert sorted(file.name for file in output_directory.iterdir()) == sorted(
        file["name"] for file in downloads
    )
    for file in downloads:
        expected_table = pd.read_csv(io.BytesIO(file["content"]))
        actual_table = pd.read_csv(output_directory / file["name"])
        pd.testing.assert_frame_equal(expected_table, actual_table, check_dtype=False, rtol=1e-9, atol=1e-12)
        (output_directory / file["name"]).unlink()


def test_only_effective_parameters_have_sliders():
    page = Ventriloquist()
    published_observer = page.observer
    assert list_slider_names(page) == ["p_common", "sigma_v", "sigma_a", "sigma_p"]
    select_option(page, "Task", "Pointing")
    set_checkbox(page, "More")
    set_checkbox(page, "A fixed")
    select_option(page, "Form of the noise", "saturating")
    select_option(page, "Form of the prior", "peaked")
    set_slider(page, "gain_a", 1.4)
    assert type(page.observer) is cues.FixedCriterion.using("saturating", "peaked")
    assert page.observer.gain_a == 1.4
    assert sorted(list_slider_names(page)) == sorted(page.observer.parameters())
    assert find_figure(page, "bias").file_stem == "bias-fixed-criterion-saturating-noise-peaked-prior"
    set_checkbox(page, "More", False)
    assert page.observer == published_observer
    select_option(page, "Observer", "Bresciani")
    assert list_slider_names(page) == ["sigma_v", "sigma_a", "sigma_coupling"]


def test_segregation_equals_zero_p_common_unless_prior_is_flat():
    page = Ventriloquist()
    set_slider(page, "p_common", 0)
    expected_probabilities = find_figure(page, "responses").plot.table()["probability"]
    select_option(page, "Observer", "Segregation")
    assert find_figure(page, "responses").plot.table()["probability"] == pytest.approx(
        expected_probabilities, abs=1e-6
    )
    set_checkbox(page, "Flat")
    assert page.observer.sigma_p is None and "flat prior" in find_figure(page, "responses").caption
    next(find_widgets(page, ipywidgets.Button, "Reset")).click()
    assert page.observer.sigma_p == published.CAUSAL_INFERENCE_FIT["sigma_p"]


def test_responses_include_motor_noise_and_lapses():
    page = Ventriloquist()
    open_tab(page, "Posterior or responses?")
    select_option(page, "Observer", "Segregation")
    set_checkbox(page, "Flat")
    set_checkbox(page, "More")
    set_slider(page, "sigma_motor", 3)
    set_slider(page, "lapse", 0.2)
    table = find_figure(page, "visual-responses").plot.table()
    expected_density = 0.8 * norm.pdf(table["position"], -5, np.hypot(2.14, 3)) + 0.2 / 50
    assert table["responses"][1:-1] == pytest.approx(expected_density[1:-1], abs=1e-4)


def test_coupled_observers_relabel_common_cause_plots():
    page = Ventriloquist()
    for observer_name, expected_text in (("Bresciani", "coupled sources"), ("Fusion", "a common cause")):
        select_option(page, "Observer", observer_name)
        assert f"Probability of {expected_text}" in find_figure(page, "common-cause").static_layer
    open_tab(page, "A single trial")
    assert "one source 100%" in find_figure(page, "generative-model").alt
    select_option(page, "Observer", "Bresciani")
    assert "coupled sources 100%" in find_figure(page, "generative-model").alt


def test_presets_change_observer_and_reset_restores_published_values():
    page = Ventriloquist()
    published_observer = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT)
    observers = {page.observer}
    for preset in PRESETS:
        select_option(page, "Preset", preset)
        observers.add(page.observer)
    assert len(observers) == len(PRESETS) + 1
    next(find_widgets(page, ipywidgets.Button, "Reset")).click()
    assert page.observer == published_observer


@pytest.mark.parametrize("observer", OBSERVERS)
def test_fit_increases_r_squared(observer):
    page, human_data = Ventriloquist(), published.beierholm_figure2()
    select_option(page, "Observer", observer)
    initial_r_squared = cues.r_squared(cues.predict(page.observer, page.task), human_data)
    next(find_widgets(page, ipywidgets.Button, "Fit")).click()
    page.wait_for_jobs()
    assert page.message.value == ""
    assert cues.r_squared(cues.predict(page.observer, page.task), human_data) > initial_r_squared


def test_concurrent_fits_finish_unless_their_observer_changes():
    page, human_data = Ventriloquist(), published.beierholm_figure2()
    open_tab(page, "Two observers")
    first_button, second_button = find_widgets(page, ipywidgets.Button, "Fit")
    first_button.click()
    second_button.click()
    open_tab(page, "Responses")
    page.wait_for_jobs()
    open_tab(page, "Two observers")
    r_squared_values = [
        cues.r_squared(find_figure(page, f"{ordinal}-observer").plot.prediction, human_data)
        for ordinal in ("first", "second")
    ]
    assert r_squared_values[0] == pytest.approx(0.968, abs=1e-3)
    assert 0.9 < r_squared_values[1] < r_squared_values[0]
    assert not any(banner.value for banner in find_widgets(page, Banner))
    with PAGE_LOCK:  # prevents the fit from finishing between the two actions
        first_button.click()
        set_slider(page, "p_common", 0.9)
    page.wait_for_jobs()
    assert page.observer.p_common == 0.9
    assert any(banner.level == "warning" for banner in find_widgets(page, Banner))
