"""A scikit-learn tree fitted to the optimal actions: the baseline of `rules`, and a start for its search."""

import warnings

import numpy as np
from scipy import sparse

from policysearch.abstraction.tree_splits import Survey
from policysearch.numerics.compute import Array
from policysearch.policies.trees import Branch, Node

MAX_DEPTH = 100


def imitate(survey: Survey, wanted: Array, allowed: Array, leaves: int) -> Node:
    """A classification tree. Each leaf takes the most wanted of the options that all its units allow, if there is one.

    Args:
        wanted: (units,) the option that each unit should get.
        allowed: a mask (units, options).
        leaves: the most that the tree may have.
    """
    from sklearn.tree import DecisionTreeClassifier

    def leaf_for(units: Array) -> int:
        votes = np.bincount(wanted[units], minlength=allowed.shape[1])
        bonus = (len(units) + 1) * allowed[units].all(axis=0)  # it outweighs all the votes
        return int((votes + bonus).argmax())

    all_units = np.arange(len(wanted))
    if leaves < 2:
        return leaf_for(all_units)
    features, meanings = _features(survey)
    classifier = DecisionTreeClassifier(max_leaf_nodes=leaves, max_depth=MAX_DEPTH, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # as where a lever has many settings
        fitted = classifier.fit(features, wanted).tree_

    def convert(node: int, units: Array) -> Node:
        lower = fitted.children_left[node]
        upper = fitted.children_right[node]
        if lower < 0:
            return leaf_for(units)
        row, category = meanings[fitted.feature[node]]
        if survey.variables[row].categories:
            question = survey.question(row, category)
            yes, no = upper, lower  # the category's indicator is 1 on the upper side
        else:
            question = survey.question(row, survey.levels[row][int(fitted.threshold[node])])
            yes, no = lower, upper
        answers = question.ask(survey.values, units)
        return Branch(question, convert(yes, units[answers]), convert(no, units[~answers]))

    return convert(0, all_units)


def _features(survey: Survey) -> tuple[sparse.csc_array, list[tuple[int, float]]]:
    """A matrix (units, features), and each feature's variable and category.

    A categorical variable has an indicator for each category. A numeric one has one feature, the index of its level.
    """
    n_units = survey.values.shape[1]
    blocks = []
    meanings: list[tuple[int, float]] = []
    for row, variable in enumerate(survey.variables):
        bins = survey.bins[row]
        if variable.categories:
            starts = np.arange(n_units + 1, dtype=np.int32)
            blocks.append(sparse.csr_array((np.ones(n_units), bins.astype(np.int32), starts)))
            meanings += [(row, category) for category in survey.levels[row]]
        else:
            blocks.append(sparse.csr_array(bins[:, None]))
            meanings.append((row, 0))
    return sparse.hstack(blocks, format="csc", dtype=np.float32), meanings
