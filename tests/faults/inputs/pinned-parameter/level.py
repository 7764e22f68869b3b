import numpy as np

import policysearch as ps


class Level(ps.ParametricPolicy):
    def __init__(self, problem, theta=None):
        super().__init__(
            problem,
            [ps.Parameter("level", initial=0.5, low=0, high=1), ps.Parameter("shift", initial=0, low=0, high=0)],
            theta,
        )

    def act(self, states, step=0):
        above = self.problem.observe(states)[0] - sum(self.theta)
        return self.problem.menu(states).best(np.array([[0], [1]]) * above)
