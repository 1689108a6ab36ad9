"""Estimate an observer's parameters from trials.

Start with ``estimation``, which lists the steps of a fit. ``parameter_space`` maps the free parameters to
the unit box, ``objectives`` defines the function to maximize on that box, and ``optimizer`` maximizes it.
"""
