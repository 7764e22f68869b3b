"""A scikit-learn tree fitted to the optimal actions: the baseline of `rules`, and a start for its search."""

import numpy as np
from scipy import sparse

from policysearch.abstraction.tree_moves import Survey
from policysearch.numerics.compute import Array
from policysearch.policies.trees import Branch, Node

DEEPEST = 100


def imitate(survey: Survey, wanted: Array, allowed: Array, leaves: int) -> Node:
    """Each leaf takes the most wanted of the options that all its units allow, if there is one."""
    from sklearn.tree import DecisionTreeClassifier

    def label(units: Array) -> int:
        votes = np.bincount(wanted[units], minlength=allowed.shape[1])
        return int((votes + (len(units) + 1) * allowed[units].all(axis=0)).argmax())

    count = len(wanted)
    if leaves < 2:
        return label(np.arange(count))
    blocks, meanings = [], list[tuple[int, float]]()
    for row, (variable, bins, levels) in enumerate(zip(survey.variables, survey.bins, survey.levels, strict=True)):
        one_hot = np.ones(count), bins.astype(np.int32), np.arange(count + 1, dtype=np.int32)
        blocks.append(sparse.csr_array(one_hot if variable.categories else bins[:, None]))
        meanings += [(row, level) for level in (levels if variable.categories else [0])]
    features = sparse.hstack(blocks, format="csc", dtype=np.float32)
    classifier = DecisionTreeClassifier(max_leaf_nodes=leaves, max_depth=DEEPEST, random_state=0)
    fitted = classifier.fit(features, wanted).tree_

    def convert(node: int, units: Array) -> Node:
        lower, upper = fitted.children_left[node], fitted.children_right[node]
        if lower < 0:
            return label(units)
        row, category = meanings[fitted.feature[node]]
        categorical = bool(survey.variables[row].categories)
        question = survey.question(row, category if categorical else survey.levels[row][int(fitted.threshold[node])])
        yes, no = (upper, lower) if categorical else (lower, upper)
        answers = question.ask(survey.values, units)
        return Branch(question, convert(yes, units[answers]), convert(no, units[~answers]))

    return convert(0, np.arange(count))
