"""Adam (Kingma and Ba 2015), for ascent."""

import numpy as np

from policysearch.numerics.compute import Array


class Adam:
    """Moving averages m of the gradient and v of its square, with β₁ = 0.9 and β₂ = 0.99, for `size` parameters."""

    def __init__(self, size: int) -> None:
        self.first_moment = np.zeros(size)
        self.second_moment = np.zeros(size)
        self.updates = 0

    def direction(self, gradient: Array) -> Array:
        """Take in a gradient, and return m / √v: the step for a learning rate of 1."""
        self.updates += 1
        self.first_moment += 0.1 * (gradient - self.first_moment)
        self.second_moment += 0.01 * (gradient**2 - self.second_moment)
        # Both averages start at 0, and these divisions remove that bias.
        mean = self.first_moment / (1 - 0.9**self.updates)
        mean_square = self.second_moment / (1 - 0.99**self.updates)
        return mean / np.maximum(np.sqrt(mean_square), 1e-30)
