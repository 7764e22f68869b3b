import gymnasium as gym
import numpy as np


class Pond(gym.Env):
    observation_space = gym.spaces.Box(0, 9, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = 1.0, 0
        return np.array([self.x]), {}

    def step(self, action):
        take = self.x * (0.2 + 0.3 * action)
        self.x, self.t = min(9.0, (self.x - take) * np.random.uniform(1, 2)), self.t + 1  # noqa: NPY002
        return np.array([self.x]), float(take), self.t == 5, False, {}


gym.register("Pond-v0", entry_point=Pond)
