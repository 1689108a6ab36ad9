"""The coding exercises, as their notebooks give them."""

import json
import re

import matplotlib
import pytest

from perceptlib.errors import InputError
from perceptlib.exercises import EXERCISES, check
from perceptlib.server import NOTEBOOK_DIRECTORY

NOTEBOOK_PATHS = sorted((NOTEBOOK_DIRECTORY / "exercises").glob("*.ipynb"))
#: For each mistake: a fragment of the solution, its incorrect replacement, and a keyword of the feedback.
MISTAKES = {
    "p_right": [
        ("s - pse", "pse - s", "“left”"),
        ("s - pse", "s + pse", "subtract"),
        ("s - pse", "s", "left out"),
        ("/ sigma", "/ sigma**2", "variance"),
        ("cdf", "pdf", "height"),
    ],
    "log_likelihood": [
        ("(trials - rights)", "0", "data too"),
        ("(trials - rights)", "trials", "Only trials"),
        ("return ", "return -", "sign"),
        (".sum()", "", "Add them up"),
    ],
    "best_guess": [
        ("places[np.argmin(expected)]", "np.argmin(expected)", "position in the list"),
        ("argmin", "argmax", "worst"),
        ("argmin(expected)", "argmax(belief)", "most probable"),
        ("belief * ", "", "Weight each"),
    ],
    "fuse": [
        ("**-2", "**2", "swapped"),
        ("**-2", "**-1", "1/σ²"),
        ("w_v * x_v + (1 - w_v) * x_a", "x_v / sigma_v**2 + x_a / sigma_a**2", "add up to 1"),
    ],
    "posterior": [
        (" / scores.sum()", "", "divide by the sum"),
        ("likelihood_v * likelihood_a", "(likelihood_v + likelihood_a)", "multiplies"),
        (" * prior", "", "prior is left out"),
    ],
    "one_cause": [
        ("score_one / (score_one + score_two)", "if_one / (if_one + if_two)", "prior is left out"),
        ("score_one + ", "", "odds"),
        ("(1 - p_common) * ", "", "a prior too"),
    ],
    "answers": [
        ("(x_v, x_a)", "(s_v, s_a)", "the sources"),
        ("* noise", "** 0 * noise", "SD of 1"),
        ("* noise", "** 2 * noise", "variance"),
        ("[1]", "[0]", "visual"),
    ],
    "r_squared": [
        ("1 - ", "", "Subtract"),
        (" - people.mean()", "", "not from 0"),
        ("1 - misfit / total", "np.corrcoef(people, model)[0, 1] ** 2", "correlation"),
    ],
    "bic": [
        ("- 2", "+ 2", "sign"),
        ("2 * ", "", "double"),
        ("np.log", "np.log10", "natural"),
        ("np.log(n)", "2", "AIC"),
    ],
    "shape_chances": [
        ("-6 + ", "", "−6"),
        ("1 / (1 + np.exp(-drive))", "drive", "drives"),
        ("-drive", "drive", "upside"),
    ],
    "scene_probability": [("1 - chances", "1", "Absent"), ("prod", "sum", "multiply")],
    "evidence": [
        ("mean", "max", "hindsight"),
        ("mean", "sum", "Take the mean"),
        ("axis=1", "axis=0", "each row"),
        ("likelihoods.mean()", "table.mean(axis=0).prod()", "Multiply first"),
    ],
    "acceptance": [
        ("log_there - log_here", "log_here - log_there", "go down"),
        ("min(1,", "min(np.inf,", "above 1"),
        ("np.exp(log_there - log_here)", "log_there / log_here", "logarithms"),
        (" - log_here", ") / np.exp(log_here", "too small"),
    ],
    "walk": [
        ("diary.append", "    diary.append", "rejected"),
        ("draw <", "1 <", "only climbs"),
        ("scores[there] / scores[here]", "scores[here] / scores[there]", "upside"),
    ],
    "choose_first": [
        ("beta * ", "", "left out"),
        ("np.log(first / second)", "first - second", "difference"),
        ("-beta", "beta", "the second"),
        ("np.log", "", "logarithm"),
    ],
    "cross_correlation": [
        ("np.sqrt(scenes[:, i].sum() * scenes[:, j].sum())", "len(scenes)", "frequency"),
        ("np.sqrt", "", "square root"),
        ("return ", "return np.corrcoef(scenes[:, i], scenes[:, j])[0, 1] + 0 * ", "Pearson"),
    ],
}


def read_exercises(path):
    """Return the code cells, and the solutions by function name."""
    cells = [
        (cell["cell_type"], "".join(cell["source"])) for cell in json.loads(path.read_text("utf-8"))["cells"]
    ]
    matches = (re.search(r"```python\n(def (\w+).*)```", source, re.DOTALL) for _, source in cells)
    return [source for cell_type, source in cells if cell_type == "code"], {
        match[2]: match[1] for match in matches if match
    }


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_stubs_and_known_mistakes_fail_with_feedback_and_solutions_pass(path, capsys):
    matplotlib.use("agg")
    (code_cells, solutions), namespace = read_exercises(path), {}
    for cell in code_cells:
        exec(cell, namespace)
    for name, solution in solutions.items():
        assert "Nothing to check yet" in check(namespace[name]).text
        assert len(MISTAKES[name]) == len(EXERCISES[name].mistakes)
        for fragment, replacement, keyword in MISTAKES[name]:
            exec(solution.replace(fragment, replacement), namespace)
            result = check(namespace[name])
            assert not result and keyword in result.text.splitlines()[0], (name, replacement)
        exec(solution, namespace)
        assert check(namespace[name])
    exec(code_cells[-1], namespace)
    if plt := namespace.get("plt"):
        assert plt.gca().has_data()
        plt.close("all")
    else:
        assert capsys.readouterr().out


def test_every_check_has_its_exercise():
    assert [name for path in NOTEBOOK_PATHS for name in read_exercises(path)[1]] == list(EXERCISES)


def test_unknown_mistake_reports_a_failing_case():
    def fuse(x_v, x_a, sigma_v, sigma_a):
        return "left"

    assert "fuse(0, 10, 3, 6)\n  gives     'left'\n  should be 2" in check(fuse).text


def test_exception_feedback_includes_the_source_line():
    def bic(log_likelihood, k, n):
        return 0.5 ^ k

    assert "return 0.5 ^ k\nIn Python a power" in check(bic).text


def test_non_callable_or_unknown_name_raises():
    with pytest.raises(InputError) as exc_info:
        check(2.0)
    assert (exc_info.value.parameter, exc_info.value.value) == ("function", 2.0)
    with pytest.raises(InputError, match="fuse") as exc_info:
        check(read_exercises)
    assert exc_info.value.value == "read_exercises"
