"""The chain model, which predicts each node from the nodes before it."""

import numpy as np

from ..._utils.logistic import sigmoid
from ..._utils.validation import Array
from ._experts import Experts, correlations
from ._interactions import add_interactions, find_triples
from ._logistic import fit_without_each_fold, predict_stack
from ._nodes import Nodes, NodeValues, logit


def _tree_order(nodes: Nodes, correlation: Array) -> Array:
    """The order in which Prim's algorithm visits the members' dependence tree."""
    _, starts, member = np.unique(nodes.member, return_index=True, return_inverse=True)
    # Summed over two members' nodes this is chi-squared / n, about twice their
    # mutual information: the tree is that of Chow and Liu.
    link = np.add.reduceat(np.add.reduceat(correlation**2, starts, 0), starts, 1)
    rank, best = np.empty(len(link), dtype=int), link.sum(axis=0)
    reach = np.zeros(len(link))
    for step in range(len(link)):
        nearest = best.argmax()
        rank[nearest] = step
        link[:, nearest] = reach[nearest] = -1
        best = reach = np.maximum(reach, link[nearest])
    return np.argsort(rank[member], kind="stable")


def _shrunk_rates(nodes: Nodes, answers: NodeValues, weight: Array) -> Array:
    """The nodes' rates, shrunk toward the other members' by empirical Bayes.

    These rates form the independent baseline. If they were overfitted, the chain would
    beat the baseline even without any dependence.
    """
    rate, count = answers.rates(weight)[:, 0], answers.asked @ weight + 1

    def mean(values: Array) -> Array:
        sums = np.bincount(nodes.floor, count * values)
        return sums[nodes.floor] / np.bincount(nodes.floor, count)[nodes.floor]

    centre = mean(rate)
    noise = centre * (1 - centre) / count
    signal = mean((rate - centre) ** 2 - noise).clip(0)
    return (centre + (rate - centre) * signal / (signal + noise))[:, None]


class _FoldModel:
    """The nodes' order, baseline and experts, fitted on all folds but one."""

    def __init__(self, nodes: Nodes, codes: Array, weight: Array) -> None:
        correlation, spread = correlations(nodes.ask(codes), weight)
        self.order = order = _tree_order(nodes, correlation)
        self.nodes = Nodes(nodes.member[order], nodes.floor[order])
        answers = self.nodes.ask(codes)
        self.base = logit(_shrunk_rates(self.nodes, answers, weight)).astype("float32")
        self.experts = Experts(
            self.nodes, answers, weight, correlation[order][:, order], spread[order]
        )


def chain_log_likelihoods(
    nodes: Nodes, codes: Array, weight: Array, fold: Array
) -> tuple[Array, Array]:
    """Each row's held-out log-probability under the chain, and under independence.

    The rows are sorted by `fold`. A small logistic regression for each position in the
    chain combines the experts' predictions. It has to learn how the experts perform on
    new rows, so it is trained on their held-out predictions in the other folds
    (stacking). The experts are thus fitted only once per fold.
    """
    weight = weight.astype(np.float32)
    folds = [slice(*np.searchsorted(fold, [k, k + 1])) for k in np.unique(fold)]
    models = [
        _FoldModel(nodes, np.delete(codes, rows, axis=0), np.delete(weight, rows))
        for rows in folds
    ]
    answers = nodes.ask(codes)
    base, log_odds, residual = np.empty((3, *answers.yes.shape), np.float32)
    features = np.empty((len(base), Experts.N_FEATURES, len(codes)), np.float32)
    for rows, model in zip(folds, models):
        # Each fold's rows hold the nodes in that fold's order.
        test = model.nodes.ask(codes[rows])
        answers.yes[:, rows], answers.asked[:, rows] = test.yes, test.asked
        features[:, :, rows], base[:, rows] = model.experts.features(test), model.base

    coefs = fit_without_each_fold(features, answers, weight, base, folds)
    for rows, model, coef in zip(folds, models, coefs):
        log_odds[:, rows] = predict_stack(coef, features[:, :, rows], model.base)
        expected = sigmoid(log_odds[:, rows]) * answers.asked[:, rows]
        residual[model.order, rows] = answers.yes[:, rows] - expected

    if triples := find_triples(residual, weight):
        for rows, model, coef in zip(folds, models, coefs):
            every, training = model.nodes.ask(codes), fold != fold[rows.start]
            fitted = predict_stack(coef, model.experts.features(every), model.base)
            positions = np.argsort(model.order)[triples]
            add_interactions(fitted, every, weight * training, positions)
            log_odds[:, rows] = fitted[:, rows]
    return answers.log_likelihood(log_odds), answers.log_likelihood(base)
