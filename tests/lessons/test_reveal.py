"""Tests of the button that builds a panel on demand."""

from perceptlib.widgets.lesson import Prose, Reveal
from perceptlib.widgets.static_html import render_static_html


def test_content_is_built_once_at_the_first_click():
    build_calls = []
    reveal = Reveal("Show", lambda: build_calls.append(1) or Prose("The answer"))
    assert build_calls == []
    reveal.button.click()
    reveal.button.click()
    assert build_calls == [1] and reveal.content in reveal.children


def test_static_html_contains_the_content_and_its_variants():
    html = render_static_html(
        Reveal("Show", lambda: Prose("The answer"), {"more": lambda content: content.set_markdown("Further")})
    )
    assert html.index("The answer") < html.index("See it with more") < html.index("Further")
