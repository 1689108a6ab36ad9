"""Solvers, which turn an observer and a block of conditions into a distribution of responses.

``protocol`` defines the interface, and ``dispatch.create_distribution`` chooses the solver. The
``lattice`` serves every observer. The fast paths (``gaussian``, ``matching``, ``grid_thresholds`` and
``search``) integrate along the threshold curves that ``thresholds`` describes.
"""
