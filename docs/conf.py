"""Sphinx configuration. ``make docs`` treats every warning as an error."""

import inspect
import tomllib
from functools import cached_property
from pathlib import Path

from sphinx.util import logging

from perceptlib import chunks, cues

project = "perceptlib"
author = copyright = "The perceptlib developers"
release = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"][
    "version"
]

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "literal"

# The reference has a page for every name in a module's __all__.
autosummary_ignore_module_all = False
# These classes differ from a function only in case, which file names on macOS and Windows ignore.
autosummary_filename_map = {f"perceptlib.cues.{name}": f"{name}-class" for name in ("Fit", "Factorial")}
autodoc_member_order = "bysource"
autodoc_typehints = "none"

# A missing docstring, or an undocumented parameter or return value, is a warning.
numpydoc_validation_checks = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR04", "PR07", "RT01", "YD01"}
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False

# A link to a name of this package must resolve. Other packages' inventories would need the network.
nitpicky = True
nitpick_ignore_regex = [("py:.*", r"(?!perceptlib\.).*")]


def check_exported_names(app, environment):
    """Warn about each exported name that has no entry in the reference."""
    documented_names = environment.get_domain("py").objects
    for module in (chunks, cues):
        for name in module.__all__:
            if f"{module.__name__}.{name}" not in documented_names:
                logging.getLogger(__name__).warning(f"{module.__name__}.{name} is exported but undocumented")


def skip_task_interface(app, what, name, member, skip, options):
    """Omit the methods through which the library calls a task; users call only ``columns``."""
    module = getattr(member, "__module__", None) or ""
    is_method = inspect.isroutine(member) and not isinstance(member, cached_property)
    is_in_task = module.startswith("perceptlib.cues.tasks") and not module.endswith("predictions")
    return skip or (is_method and is_in_task and name != "columns")


def setup(app):
    """Register the two hooks."""
    app.connect("autodoc-skip-member", skip_task_interface)
    app.connect("env-check-consistency", check_exported_names)
