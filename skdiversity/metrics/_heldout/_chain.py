"""The chain rule: each node's answer, given the answers before it."""

import numpy as np

from ..._utils.arrays import row_blocks
from ..._utils.validation import Array
from ._experts import Experts, correlations
from ._interactions import Interactions
from ._logistic import fit_logistic_stack, predict_stack
from ._nodes import Nodes, logit


def _along_tree(nodes: Nodes, codes: Array, weight: Array) -> Nodes:
    """Order the members as Prim's algorithm visits their dependence tree."""
    answers = nodes.ask(codes)
    squared = correlations(answers.standardized(answers.rates(weight)), weight)[0] ** 2
    _, starts, member = np.unique(nodes.member, return_index=True, return_inverse=True)
    # Summed over two members' nodes this is chi-squared / n, about twice their
    # mutual information: the tree is that of Chow and Liu.
    link = np.add.reduceat(np.add.reduceat(squared, starts, 0), starts, 1)
    rank, best = np.empty(len(link), dtype=int), link.sum(axis=0)
    reach = np.zeros(len(link))
    for step in range(len(link)):
        nearest = np.argmax(best)
        rank[nearest] = step
        link[:, nearest] = reach[nearest] = -1
        best = reach = np.maximum(reach, link[nearest])
    order = np.argsort(rank[member], kind="stable")
    return Nodes(nodes.member[order], nodes.floor[order])


class ChainModel:
    """A small logistic regression for each node, over what the experts predict."""

    def __init__(self, nodes: Nodes, codes: Array, weight: Array, fold: Array) -> None:
        weight = weight.astype(np.float32)
        self.nodes = _along_tree(nodes, codes, weight)
        answers = self.nodes.ask(codes)
        self.base = logit(answers.rates(weight))
        self.experts = Experts(self.nodes, answers, weight)

        # The regressions must see the experts as they do on new rows, so each
        # training fold gets its features from experts fitted on the others.
        features = np.empty((len(self.base), Experts.N_FEATURES, len(codes)), "float32")
        order = np.argsort(fold, kind="stable")
        answers, weight, fold = answers.take(order), weight[order], fold[order]
        for part in np.unique(fold):
            in_fold = slice(*np.searchsorted(fold, [part, part + 1]))
            rest = np.flatnonzero(fold != part)
            experts = Experts(self.nodes, answers.take(rest), weight[rest])
            features[:, :, in_fold] = experts.features(answers.take(np.r_[in_fold]))
        self.coef = fit_logistic_stack(features, answers, weight, self.base)
        log_odds = predict_stack(self.coef, features, self.base)
        self.interactions = Interactions(answers, weight, log_odds)

    def log_likelihoods(self, codes: Array) -> Array:
        """Each row's log-probability under the chain, and under independence."""
        result = np.empty((2, len(codes)))
        for rows in row_blocks(len(codes), len(self.base)):
            answers = self.nodes.ask(codes[rows])
            features = self.experts.features(answers)
            log_odds = predict_stack(self.coef, features, self.base)
            self.interactions.correct(log_odds, answers)
            result[0, rows] = answers.log_likelihood(log_odds)
            result[1, rows] = answers.log_likelihood(self.base)
        return result
