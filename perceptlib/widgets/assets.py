"""Load the JavaScript and CSS files that widgets send to the browser."""

from pathlib import Path

# anywidget removes the ipywidgets listener for _dom_classes, which set_visible and set_stale depend on.
_DEFAULT_EXPORT = """
export default {
  render(view) {
    let classes = view.model.get("_dom_classes");
    view.model.on("change:_dom_classes", () => {
      view.el.classList.remove(...classes);
      classes = view.model.get("_dom_classes");
      view.el.classList.add(...classes);
    });
    view.el.classList.add(...classes);
    return render(view);
  },
};"""


def read_assets(*paths: str) -> str:
    """Return the concatenated text of ``paths``, which are relative to ``perceptlib/widgets``."""
    return "\n".join((Path(__file__).parent / path).read_text("utf-8") for path in paths)


def build_esm(*paths: str, code: str = "") -> str:
    """Concatenate scripts into the single ECMAScript module that anywidget takes as ``_esm``.

    Parameters
    ----------
    *paths : str
        JavaScript files, relative to ``perceptlib/widgets``. They share one scope and export nothing.
    code : str, optional
        JavaScript to append. Either it or one of the files must define ``render``.

    Returns
    -------
    str
        The source of the module.
    """
    return read_assets(*paths) + code + _DEFAULT_EXPORT
