"""Load, run and inspect a lesson notebook in the test process."""

import ast
import json
import re

from perceptlib.server import NOTEBOOK_DIRECTORY
from perceptlib.widgets import lesson

LESSON_NAMES = sorted(path.stem for path in NOTEBOOK_DIRECTORY.glob("lesson*.ipynb"))
#: A decimal or a percentage. Most integers are inputs of a problem, so each test selects which to verify.
NUMBER_PATTERN = re.compile(r"\d+\.\d+|\d+(?=\\?%)")


class Lesson:
    """A lesson notebook, which records the numbers in its text that a test has verified.

    Attributes
    ----------
    cells : list of dict
        The notebook's cells, each with its source as one string.
    text : str
        The Markdown cells and the quizzes' strings, with whitespace normalised.
    quizzes : dict of str to Quiz
        The questions and exercises, by title.
    """

    def __init__(self, name):
        self.cells = json.loads((NOTEBOOK_DIRECTORY / f"{name}.ipynb").read_text("utf-8"))["cells"]
        self.quizzes, fragments = {}, []
        for cell in self.cells:
            source = cell["source"] = "".join(cell["source"])
            if cell["cell_type"] == "markdown":
                fragments.append(source)
            elif is_quiz(cell):
                quiz = eval(source, vars(lesson).copy())
                self.quizzes[quiz.title] = quiz
                constants = (node.value for node in ast.walk(ast.parse(source)) if type(node) is ast.Constant)
                fragments += [value for value in constants if isinstance(value, str)]
        self.text = " ".join(" ".join(fragments).split())
        # Numbers in inline code are not results, so they need no verification.
        code_spans = (range(*match.span()) for match in re.finditer("`.*?`", self.text))
        self._verified_offsets, self._verified_titles = set().union(*code_spans), set()

    def assert_contains(self, *phrases):
        """Assert that the text contains each of ``phrases``, and record their numbers as verified."""
        for phrase in phrases:
            spans = [range(*match.span()) for match in re.finditer(re.escape(phrase), self.text)]
            assert spans, f"The lesson does not contain {phrase!r}"
            self._verified_offsets.update(*spans)

    def assert_answer(self, title, value):
        """Assert that ``value`` rounds to the answer of the exercise ``title``, and is graded correct."""
        exercise = self.quizzes[title]
        decimal_count = len(f"{exercise.answer:g}".partition(".")[2])
        assert exercise.answer == round(float(value), decimal_count), f"{title}: the library gives {value}"
        assert exercise.grade_response(f"{value:.4g}")
        self._verified_titles.add(title)

    def find_unverified(self):
        """Return the numbers (with context) and the exercise titles that no assertion has covered."""
        excerpts = [
            self.text[max(0, match.start() - 30) : match.end() + 10]
            for match in NUMBER_PATTERN.finditer(self.text)
            if match.start() not in self._verified_offsets
        ]
        titles = (title for title, quiz in self.quizzes.items() if isinstance(quiz, lesson.Exercise))
        return excerpts + [title for title in titles if title not in self._verified_titles]

    def run_cells(self):
        """Execute the code cells, and return the ``Explore`` panels that they display, in order.

        This also sets ``variables`` to the cells' namespace, and ``reveals`` to their ``Reveal`` widgets.
        """
        self.variables, self.reveals, panels = {}, [], []
        for cell in self.cells:
            if cell["cell_type"] == "code" and not is_quiz(cell):
                module = ast.parse(cell["source"])
                expression = module.body.pop() if type(module.body[-1]) is ast.Expr else ast.Constant(None)
                exec(compile(module, cell["id"], "exec"), self.variables)
                output = eval(ast.unparse(expression), self.variables)
                if isinstance(output, lesson.Explore):
                    output.wait_for_jobs()
                    panels.append(output)
                elif isinstance(output, lesson.Reveal):
                    self.reveals.append(output)
        return panels

    def reveal_panel(self, index):
        """Click the button of ``reveals[index]``, and return its content once its jobs have ended."""
        reveal = self.reveals[index]
        reveal.button.click()
        reveal.content.wait_for_jobs()
        return reveal.content


def is_quiz(cell):
    """Return whether the notebook cell ``cell`` creates a ``Question`` or an ``Exercise``."""
    return cell["cell_type"] == "code" and bool(re.search(r"(?m)^(Question|Exercise)\(", cell["source"]))


def get_readout(panel, **control_values):
    """Set the controls of ``panel`` to ``control_values``, and return its readout as plain text."""
    panel.set_values(**control_values)
    panel.wait_for_jobs()
    assert panel.message.value == ""
    return " ".join(re.sub("<.*?>", "", panel.readout.value).split())
