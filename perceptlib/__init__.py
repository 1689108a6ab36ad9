"""Live, exact models of Bayesian perception: ``from perceptlib import chunks, cues``."""
