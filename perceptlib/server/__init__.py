"""The web server, the kernels behind its pages, the room's store and the static export."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has the notebooks and the template inside the package; a checkout has them beside it.
_DATA_ROOT = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "notebooks").is_dir() else _PACKAGE_DIRECTORY.parent
NOTEBOOK_DIRECTORY = _DATA_ROOT / "notebooks"
TEMPLATE_DIRECTORY = _DATA_ROOT / "template"
