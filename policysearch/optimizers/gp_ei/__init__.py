"""Bayesian optimization: scikit-optimize's Gaussian process and Expected Improvement.

search     the optimizer: which candidates to try, and on which episodes
losses     the scale on which returns are modelled
process    the Gaussian process, and its kernel
"""

from policysearch.optimizers.gp_ei.search import GPEI, Belief

__all__ = ["GPEI", "Belief"]
