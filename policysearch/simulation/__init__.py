"""Rollouts, and Monte Carlo estimates from them."""
