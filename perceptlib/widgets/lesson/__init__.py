"""The widgets from which lessons are built. Their text is Markdown, with LaTeX between dollar signs."""

from perceptlib.widgets.lesson.explore import Explore, Reveal
from perceptlib.widgets.lesson.quiz import Exercise, MyWork, Question, Quiz
from perceptlib.widgets.lesson.text import Prose

__all__ = ["Exercise", "Explore", "MyWork", "Prose", "Question", "Quiz", "Reveal"]
