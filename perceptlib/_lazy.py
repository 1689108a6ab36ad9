"""``pd`` is pandas, imported on first use: it takes a third of a second, and most pages never need it.

A module that names ``pd`` in an annotation needs ``from __future__ import annotations``.
"""

from typing import TYPE_CHECKING


class _LazyPandas:
    """A proxy for the pandas module. Unlike ``importlib.util.LazyLoader``, it is thread-safe."""

    def __getattr__(self, name: str) -> object:
        import pandas

        return getattr(pandas, name)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _LazyPandas()
