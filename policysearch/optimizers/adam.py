"""Adam (Kingma and Ba 2015), for ascent."""

import numpy as np

from policysearch.numerics.compute import Array


class Adam:
    def __init__(self, size: int) -> None:
        self.mean, self.square, self.count = np.zeros(size), np.zeros(size), 0

    def direction(self, gradient: Array) -> Array:
        """The step for a learning rate of 1."""
        self.count += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient**2 - self.square)
        scale = np.sqrt(self.square / (1 - 0.99**self.count))
        return self.mean / (1 - 0.9**self.count) / np.maximum(scale, 1e-30)
