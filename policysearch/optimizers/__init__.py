"""Ways to find good parameters on a budget of simulator steps."""
