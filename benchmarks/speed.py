"""Time the measures beside their peers, from labels to result, and check the values.

The peers' pins are too old to install, so: pip install --no-deps pyitlib deslib
"""

import warnings
from functools import partial

import numpy as np
from _common import parser, peak_megabytes, show, timed
from scipy.special import rel_entr
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import cross_val_score

from skdiversity import make_diversity_scorer, member_outputs
from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import (
    SaturationWarning,
    diversity_score,
    independence_test,
    mutual_information_error,
    pairwise_diversity,
)

PAIRS = [(i, (7 * i + 3) % 100) for i in range(60)]
SCALE = 4950 / len(PAIRS)
plugin = partial(mutual_information_error, method="plugin")


def labels(n_samples, n_members=100):
    return make_dependent_errors(
        n_samples, n_members, structure="difficulty", random_state=0
    )[:2]


def row(work, ours, peer):
    ratio = f"{ours / peer:.2f}x its time"
    if peer > 2 * ours:
        ratio = f"{peer / ours:.0f}x faster"
    return {"work": work, "ours (s)": ours, "peer (s)": peer, "ratio": ratio}


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-12)


def on_labels():
    from deslib.util.diversity_batch import Q_statistic
    from pyitlib.discrete_random_variable import information_multi

    y, y_pred = labels(100_000)
    ours, value = timed(lambda: plugin(y, y_pred), 9)
    peer, theirs = timed(
        lambda: information_multi((y_pred != y[:, None]).T.astype(int), base=np.e), 2
    )
    agree(value, theirs)
    yield row("I_E, plug-in / pyitlib", ours, peer)
    ours = timed(lambda: mutual_information_error(y, y_pred), 2)[0]
    yield row("I_E / pyitlib's plug-in", ours, peer)

    ours, R = timed(lambda: pairwise_diversity(y, y_pred), 9)
    wrong = np.ascontiguousarray((y_pred != y[:, None]).T)
    peer, theirs = timed(
        lambda: [mutual_info_score(*wrong[[i, j]]) for i, j in PAIRS], 2
    )
    agree([R[pair] for pair in PAIRS], theirs)
    yield row("R / mutual_info_score", ours, peer * SCALE)

    ours, Q = timed(lambda: pairwise_diversity(y, y_pred, measure="q"), 25)
    members = np.ascontiguousarray(y_pred.T)
    peer, theirs = timed(
        lambda: [Q_statistic(y, members[i], members[i + 1 :]) for i in range(99)], 2
    )
    agree(Q[np.triu_indices(100, 1)], np.concatenate(theirs))
    yield row("Q / DESlib", ours, peer)
    compare = timed(lambda: y_pred != y[:, None], 25)[0]
    yield row("Q / one comparison", ours, compare)


def on_probabilities():
    proba = np.random.default_rng(0).dirichlet(np.ones(10), (20_000, 100))
    ours, KL = timed(lambda: pairwise_diversity(None, proba, measure="symmetric_kl"))
    p = np.ascontiguousarray(proba.swapaxes(0, 1))

    def by_pair(i, j):
        return (rel_entr(p[i], p[j]).sum() + rel_entr(p[j], p[i]).sum()) / 2

    peer, theirs = timed(lambda: [by_pair(*pair) for pair in PAIRS], 2)
    agree([KL[pair] for pair in PAIRS], theirs)
    yield row("symmetric KL / rel_entr", ours, peer * SCALE)


def on_forests():
    X, y = make_classification(
        25_000, n_informative=10, n_classes=10, flip_y=0, random_state=0
    )
    scorer = make_diversity_scorer("phi_R")
    words = np.array([f"class {k}" for k in range(10)], dtype=object)
    for kind, target in (("integers", y), ("strings", words[y])):
        forest = RandomForestClassifier(random_state=0).fit(X[:5000], target[:5000])
        test = X[5000:], target[5000:]
        ours, value = timed(partial(scorer, forest, *test))
        by_tree = np.column_stack([tree.predict(test[0]) for tree in forest])
        agree(-value, diversity_score(y[5000:], by_tree, measure="phi_R"))
        peer = timed(partial(forest.predict, test[0]))[0]
        yield row(f"phi_R scorer, {kind} / predict", ours, peer)

    X, y = load_digits(return_X_y=True)
    fit = timed(lambda: RandomForestClassifier(random_state=0).fit(X, y))[0]
    forest = RandomForestClassifier(random_state=0).fit(X[1000:], y[1000:])
    trees = member_outputs(forest, X[:1000], y[:1000])
    ours = max(
        timed(partial(mutual_information_error, *data), 3)[0]
        for data in (labels(1000), (trees.y_true, trees.y_pred))
    )
    yield row("I_E, 1000 rows / forest fit", ours, fit)


def in_cross_validation():
    """What the default scorer adds to cross-validating a forest on digits."""
    X, y = load_digits(return_X_y=True)
    for n_trees in (100, 500):
        forest = RandomForestClassifier(n_trees, random_state=0)
        plain, ours = (
            timed(partial(cross_val_score, forest, X, y, scoring=scoring), 3)[0]
            for scoring in (None, make_diversity_scorer())
        )
        yield row(f"I_E scorer, {n_trees} trees / accuracy", ours, plain)


def with_gaps():
    y, y_pred = labels(100_000)
    rng = np.random.default_rng(0)
    gaps, real = rng.random(y_pred.shape) < 0.3, rng.normal(size=y_pred.shape)
    for measure in ("I_E", "q", "I_O", "label_kappa", "residual_correlation"):
        table = real if measure == "residual_correlation" else y_pred
        matrix = partial(pairwise_diversity, measure=measure)
        whole = timed(partial(matrix, y, table), 9)[0]
        ours, found = timed(partial(matrix, y, np.ma.masked_array(table, gaps)), 9)
        shared = ~gaps[:, :2].any(axis=1)
        agree(found[0, 1], matrix(y[shared], table[shared, :2])[0, 1])
        yield row(f"{measure}, 30% masked / complete", ours, whole)


def permutations():
    y, y_pred = labels(5000, 200)
    rng = np.random.default_rng(0)
    masked = np.ma.masked_array(y_pred, rng.random(y_pred.shape) < 0.3)
    test = partial(independence_test, y, strata=y, n_permutations=199, random_state=0)
    for groups in (None, rng.integers(700, size=5000)):
        yield {
            "groups": "none" if groups is None else 700,
            "complete (s)": timed(partial(test, y_pred, groups=groups), 1)[0],
            "30% masked (s)": timed(partial(test, masked, groups=groups), 1)[0],
        }


def scaling():
    small, large = labels(100_000), labels(1_000_000)
    for name, function in {
        "I_E, plug-in": plugin,
        "I_SE, plug-in": partial(diversity_score, measure="I_SE", method="plugin"),
        "R": pairwise_diversity,
        "S": partial(pairwise_diversity, measure="I_SE"),
        "M": partial(pairwise_diversity, measure="I_O"),
        "Q": partial(pairwise_diversity, measure="q"),
    }.items():
        before, after = (timed(partial(function, *data))[0] for data in (small, large))
        memory = peak_megabytes(partial(function, *large))
        yield {
            "work": name,
            "100,000 (s)": before,
            "1,000,000 (s)": after,
            "growth": after / before,
            "peak MB": memory,
        }


def default_scaling():
    sizes = [(n, 100) for n in (1000, 10_000, 100_000, 1_000_000)]
    for n_samples, n_members in [*sizes, (1000, 15), (1000, 300), (1000, 1000)]:
        y, y_pred, truth = make_dependent_errors(
            n_samples, n_members, structure="difficulty", random_state=0
        )
        seconds, value = timed(partial(mutual_information_error, y, y_pred), 1)
        shape = {"samples": n_samples, "members": n_members}
        yield shape | {"seconds": seconds, "truth": truth, "estimate": value}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--gaps",
        action="store_true",
        help="only gaps and the permutation test",
    )
    only_gaps = arguments.parse_args().gaps
    warnings.simplefilter("ignore", SaturationWarning)
    show("Missing answers, 100,000 samples x 100 members", list(with_gaps()), 4)
    show("199 permutations, 5000 samples x 200 members", list(permutations()), 2)
    if not only_gaps:
        show("Beside the peers", [*on_labels(), *on_probabilities(), *on_forests()], 4)
        show("cross_val_score", list(in_cross_validation()), 2)
        show("Ten times the samples, 100 members", list(scaling()))
        show("The default I_E", list(default_scaling()), 2)
