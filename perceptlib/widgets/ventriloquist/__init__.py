"""The Ventriloquist dashboard."""

from perceptlib.widgets.ventriloquist.dashboard import Ventriloquist

__all__ = ["Ventriloquist"]
