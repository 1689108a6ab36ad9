"""Detect accessibility violations that affect keyboard and screen-reader users."""

from axe_playwright_python.sync_playwright import Axe

AXE_OPTIONS = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "resultTypes": ["violations"]}
#: A figure is judged by its text alternative, and stale output is dimmed on purpose.
AXE_CONTEXT = {"exclude": [".pl-figure svg", ".pl-stale"]}

_CUSTOM_CHECKS = """() => {
  const focusableSelector = "a[href], button, input, select, textarea, summary, label, [tabindex]";
  const hasPointer = element => getComputedStyle(element).cursor === "pointer";
  const findVisible = selector => [...document.querySelectorAll(selector)]
        .filter(element => element.checkVisibility());
  const countWords = image => (image.ariaLabel ?? image.getAttribute("alt") ?? "").split(" ").length;
  return [
    ...findVisible("#rendered_cells *:not(svg *)")
      .filter(node => hasPointer(node) && !hasPointer(node.parentElement))
            .filter(node => !node.closest(focusableSelector))
      .map(element => `clickable but not focusable: ${element.outerHTML.slice(0, 150)}`),
    ...findVisible(".pl-static, .jp-OutputArea-output img")
      .filter(image => countWords(image) < 4)
      .map(image => `text alternative under 4 words: ${image.outerHTML.slice(0, 150)}`),
  ];
}"""


def find_accessibility_violations(page):
    """Return a line for each WCAG 2.1 AA violation that axe-core or the two custom checks find."""
    violations = Axe().run(page, AXE_CONTEXT, AXE_OPTIONS).response["violations"]
    lines = [f"{rule['help']}: {node['html'][:150]}" for rule in violations for node in rule["nodes"]]
    return lines + page.evaluate(_CUSTOM_CHECKS)
