"""`kmeans`: k-means++ on the rows of Q*, by squared distance."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from policysearch.abstraction.base import Grouping, precision
from policysearch.abstraction.bins import bin_groups
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.numerics.compute import Array

MOST_FITTED = 10_000  # states, or 20 for each group if that is more; the others join their nearest centre


@dataclass
class KMeans(Grouping):
    name = "kmeans"

    def group(self, original: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        from sklearn import cluster
        from sklearn.exceptions import ConvergenceWarning

        table = original.q_table
        if len(distinct := bin_groups(table, np.zeros(len(table), np.int64), precision(table.max() or 1), k)):
            return distinct, {"inertia": 0.0}
        with threadpool_limits(1), warnings.catch_warnings():  # its sums depend on the number of threads
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer groups than k are welcome
            some = np.sort(np.random.default_rng(seed).permutation(len(table))[: max(MOST_FITTED, 20 * k)])
            fitted = cluster.KMeans(k, init="k-means++", n_init=1, random_state=seed % 2**32).fit(table[some])
            groups = fitted.predict(table)
        inertia = float(((table - fitted.cluster_centers_[groups]) ** 2).sum())
        return pd.factorize(groups)[0], {"inertia": inertia}
