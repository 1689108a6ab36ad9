"""Matplotlib figures of predictions, fits and posteriors, for print and for live pages.

Every figure is a :class:`~perceptlib.plots.style.Plot`. No module here uses pyplot or widgets.
"""
