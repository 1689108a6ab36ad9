"""The shared template of the scripts that the chunk panels show."""

from functools import partial

from perceptlib.widgets.python_code import build_export_script

#: ``build_export_script`` for statements that use ``chunks``, with output to a new directory.
build_script = partial(build_export_script, ["from perceptlib import chunks"], directory_prefix="chunks-")
