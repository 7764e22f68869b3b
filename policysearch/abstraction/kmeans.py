"""`kmeans`: k-means++ on the rows of Q*, by squared distance."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from policysearch.abstraction.base import Grouping, bisection_tolerance
from policysearch.abstraction.bins import bin_groups
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.numerics.compute import Array

MOST_FITTED = 10_000  # states, or 20 for each group if that is more; the others join their nearest centre


@dataclass
class KMeans(Grouping):
    """It minimises the inertia, Σ_s ‖Q*(s, ·) - the centre of the group of s‖².

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2, abstraction=ps.KMeans())
    >>> found.groups.tolist(), found.gap
    ([0, 0, 1], 0.0)
    """

    name = "kmeans"

    def group(self, solved: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        from sklearn import cluster
        from sklearn.exceptions import ConvergenceWarning

        table = solved.q_table
        no_keys = np.zeros(len(table), np.int64)
        groups_of_equal_rows = bin_groups(table, no_keys, bisection_tolerance(table.max() or 1), k)
        if len(groups_of_equal_rows):  # there are at most k distinct rows
            return groups_of_equal_rows, {"inertia": 0.0}

        shuffled = np.random.default_rng(seed).permutation(len(table))
        sample = np.sort(shuffled[: max(MOST_FITTED, 20 * k)])
        with threadpool_limits(1), warnings.catch_warnings():  # its sums depend on the number of threads
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer groups than k are welcome
            fitted = cluster.KMeans(k, init="k-means++", n_init=1, random_state=seed % 2**32).fit(table[sample])
            groups = fitted.predict(table)
        inertia = float(((table - fitted.cluster_centers_[groups]) ** 2).sum())
        return pd.factorize(groups)[0], {"inertia": inertia}
