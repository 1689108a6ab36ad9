"""Replica-exchange MCMC and its convergence diagnostics, independent of any model."""
