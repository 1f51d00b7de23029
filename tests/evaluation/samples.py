import numpy as np

from imgcls.evaluation.answers import Answers


def answers_of(truth, predicted, groups=None):
    rows, nothing = np.arange(len(truth)), np.zeros(len(truth), bool)
    ids, groups = rows.astype(np.uint64), rows if groups is None else groups
    return Answers(rows, ids, ids, truth, predicted, np.ones(len(rows)), groups, nothing, nothing)
