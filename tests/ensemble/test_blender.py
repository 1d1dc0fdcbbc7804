"""What the blends learn."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer, log_loss, make_scorer
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import ProbabilityBlender, RegressionBlender
from skdiversity._losses.loss import Loss
from skdiversity._losses.scoring import Scoring


def witnesses(n, skills=(0.9, 0.6, 0.3), prior=(0.5, 0.5), seed=0):
    """Calibrated members with independent evidence, y, and the exact posterior."""
    rng, k = np.random.default_rng(seed), len(prior)
    y, skills = rng.choice(k, n, p=prior), np.array(skills)[:, None]
    seen = skills * np.eye(k)[y][:, None] + rng.normal(size=(n, len(skills), k))
    evidence = skills * seen
    truth = softmax(evidence.sum(axis=1) + np.log(prior), axis=1)
    return softmax(evidence + np.log(prior), axis=2), y, truth


def gauges(n, noises=(1, 2, 4), seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(50, 10, n)
    return y[:, None] + rng.normal(size=(n, len(noises))) * noises, y


def answer(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def problem(kind, n=200, size=5, seed=0):
    if kind == "numbers":
        return RegressionBlender(), *gauges(n, np.linspace(1, 3, size), seed)
    X, y, _ = witnesses(n, np.linspace(1.2, 0.4, size), (0.5, 0.3, 0.2), seed)
    return ProbabilityBlender(), X, y


both = pytest.mark.parametrize("kind", ["numbers", "probabilities"])


# The checks' X is no table of probabilities, but will do for margins.
@parametrize_with_checks(
    [
        RegressionBlender(),
        ProbabilityBlender(layout="member", response="decision_function"),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a row is one sample to the "
        "shrinkage, whatever its weight"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("prior", [(0.5, 0.5), (0.9, 0.1), (0.5, 0.3, 0.2)])
def test_independent_evidence_is_multiplied(prior):
    X, y, truth = witnesses(20_000, prior=prior)
    model = ProbabilityBlender().fit(X, y)
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.01
    assert np.abs(X.mean(axis=1) - truth).mean() > 0.04
    assert model.weights_.sum() == pytest.approx(1)


def test_a_mixture_is_found():
    rng = np.random.default_rng(0)
    X, weights = expit(4 * rng.normal(size=(20_000, 3))), [0.7, 0.3, 0]
    model = ProbabilityBlender().fit(X, rng.random(len(X)) < X @ weights)
    assert np.abs(model.predict_proba(X)[:, 1] - X @ weights).mean() < 0.01
    assert_allclose(model.weights_, weights, atol=0.03)


def test_margins_in_any_unit():
    X, y, truth = witnesses(10_000)
    margins = np.log(X[..., 1] / X[..., 0])
    model = ProbabilityBlender(response="decision_function")
    proba = model.fit(margins, y).predict_proba(margins)
    assert np.abs(proba - truth).mean() < 0.015
    margins *= [1e6, 1, 1e-6]
    assert_allclose(
        expit(model.fit(margins, y).decision_function(margins)), proba[:, 1]
    )


def test_a_long_table_gives_what_its_parts_say():
    """Past a size, features are not kept and the fit starts on some of the rows."""
    X, y, truth = witnesses(90_000)
    proba = ProbabilityBlender().fit(X.astype(np.float32), y).predict_proba(X)
    assert np.abs(proba - truth).mean() < 0.005


def test_with_many_samples_it_is_least_squares():
    X, y = gauges(50_000)
    model, exact = RegressionBlender().fit(X, y), LinearRegression().fit(X, y)
    assert_allclose(model.weights_, exact.coef_, atol=5e-3)
    # Each of two members is clipped on one row in a hundred.
    assert np.mean(np.abs(model.predict(X) - exact.predict(X)) < 0.01) > 0.96


def test_negative_weights_cancel_shared_noise():
    signal, shared, own = np.random.default_rng(0).normal(size=(3, 300))
    X = np.c_[signal + shared, signal + shared + own / 100, shared + 0.3 * signal]
    model = RegressionBlender().fit(X, signal)
    assert model.weights_[2] < -1
    assert np.std(model.predict(X) - signal) < 0.03


def test_more_members_than_rows_are_blended_nearly_equally():
    X, y = gauges(2000, [5] * 60)
    model = RegressionBlender().fit(X[:30], y[:30])
    assert np.std(model.predict(X) - y) < 1.2 * np.std(X.mean(axis=1) - y)
    X, y, _ = witnesses(2000, [0.25] * 120)
    proba = ProbabilityBlender().fit(X[:60], y[:60]).predict_proba(X)
    assert log_loss(y, proba) < log_loss(y, X.mean(axis=1))


def test_a_member_that_is_nearly_perfect_is_not_diluted():
    X, y, _ = witnesses(10_000, [3.5] + [0.5] * 8)
    proba = ProbabilityBlender(scoring="roc_auc").fit(X[:300], y[:300]).predict_proba(X)
    best = 1 - metrics.roc_auc_score(y, X[:, 0, 1])
    assert 1 - metrics.roc_auc_score(y, proba[:, 1]) < best
    assert log_loss(y, proba) < log_loss(y, X[:, 0])


def test_members_trained_on_balanced_classes_get_the_true_shares():
    X, y, truth = witnesses(5000, prior=(0.95, 0.05))
    X = X / [0.95, 0.05]
    X /= X.sum(axis=2, keepdims=True)
    proba = ProbabilityBlender().fit(X[:600], y[:600]).predict_proba(X)
    assert log_loss(y, proba) < 1.05 * log_loss(y, truth)


@both
def test_clones_share_and_constants_get_nothing(kind):
    model, X, y = problem(kind, 2000, 2)
    expected = answer(model.fit(X, y), X)
    wider = np.concatenate([X, X, 0 * X[:, :1] + X[0, 0]], axis=1)
    assert_allclose(answer(model.fit(wider, y), wider), expected, atol=0.02)
    assert_allclose(model.weights_[:2], model.weights_[2:4], atol=1e-6)
    assert model.weights_[4] == 0 and not model.support_[4]


def test_members_that_know_nothing_give_the_base_rate():
    y = np.arange(400) % 4 == 0
    proba = (
        ProbabilityBlender().fit(np.full((400, 3), 0.9), y).predict_proba([[0.9] * 3])
    )
    assert_allclose(proba, [[0.75, 0.25]], atol=0.03)
    assert_allclose(
        RegressionBlender().fit(np.ones((400, 2)), y).predict([[1, 1]]), 0.25
    )


def test_exact_zeros_are_no_veto():
    X, y, _ = witnesses(2000, [1.2] * 3)
    hard = X.round()
    proba = ProbabilityBlender().fit(hard, y).predict_proba(hard)
    agreed = hard[..., 1].all(axis=1)
    assert proba[agreed, 1].mean() == pytest.approx(y[agreed].mean(), abs=0.015)
    perfect = np.c_[y, X[:, 0, 1]]
    proba = ProbabilityBlender().fit(perfect, y).predict_proba(perfect)
    assert 0 < log_loss(y, proba) < 0.01


SCORINGS = {
    "numbers": ["r2", "neg_mean_absolute_error", "neg_mean_gamma_deviance"],
    "probabilities": ["neg_log_loss", "balanced_accuracy"],
}


@both
@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    scoring=st.integers(0, 5),
    size=st.sampled_from([None, 1, 2]),
    strategy=st.sampled_from(["blend", "blend", "average", "best"]),
    holes=st.booleans(),
)
def test_orders_spelling_and_the_weights_scale_do_not_matter(
    kind, seed, scoring, size, strategy, holes
):
    model, X, y = problem(kind, 120, seed=seed)
    scoring = SCORINGS[kind][scoring % len(SCORINGS[kind])]
    model.set_params(scoring=scoring, max_members=size, strategy=strategy)
    rng = np.random.default_rng(seed)
    weight, rows, members = rng.random(120), rng.permutation(120), rng.permutation(5)
    X[rng.random((120, 5)) < 0.2 * holes] = np.nan
    model.set_params(missing="skip").fit(X, y, weight)
    other, new, expected = clone(model), X[:, members], answer(model, X)
    if kind == "probabilities":
        names = np.array(["c", "a", "b"])
        y, new, expected = names[y], new[..., [1, 2, 0]], expected[:, [1, 2, 0]]
    other.fit(new[rows], y[rows], 1e-7 * weight[rows])
    assert_allclose(other.weights_, model.weights_[members], atol=1e-5)
    assert_allclose(answer(other, new), expected, rtol=1e-5)
    if kind == "probabilities":
        assert_array_equal(other.predict(new), names[model.predict(X)])


@pytest.mark.parametrize("scoring", SCORINGS["numbers"][:2])
@pytest.mark.parametrize("scale, shift", [(1e-9, 0), (1e9, 0), (1, 1e8)])
def test_the_targets_unit_does_not_matter(scoring, scale, shift):
    model, (X, y) = RegressionBlender(scoring=scoring), gauges(100)
    expected = model.fit(X, y).weights_
    model.fit(X * scale + shift, y * scale + shift)
    assert_allclose(model.weights_, expected, atol=1e-6)


@both
def test_the_rows_that_weigh_most_are_served(kind):
    model, X, y = problem(kind, 3000, 2)
    X[1500:] = X[1500:, ::-1]
    first = answer(model.fit(X[:1500], y[:1500]), X)
    weight = np.repeat([1, 1e-6], 1500)
    assert_allclose(answer(model.fit(X, y, weight), X), first, atol=1e-2)
    assert_allclose(answer(model.fit(X, y, weight.round()), X), first)


@both
def test_copies_within_a_group_are_one_sample(kind):
    model, X, y = problem(kind, 40)
    expected, rows = model.fit(X, y).weights_, np.repeat(np.arange(40), 10)
    assert_allclose(model.fit(X[rows], y[rows], groups=rows).weights_, expected, 1e-4)
    assert np.abs(model.fit(X[rows], y[rows]).weights_ - expected).max() > 0.005


@both
@pytest.mark.parametrize("strategy", ["blend", "average", "best"])
def test_a_path_is_the_separate_fits(kind, strategy):
    model, X, y = problem(kind)
    sizes = [1, 2, 4, 9, None]
    for size, fitted in zip(
        sizes, model.set_params(strategy=strategy).fit_path(X, y, sizes)
    ):
        alone = clone(model).set_params(max_members=size).fit(X, y)
        assert fitted.get_params() == alone.get_params()
        assert_array_equal(answer(fitted, X), answer(alone, X))
        assert fitted.support_.sum() == (1 if strategy == "best" else min(size or 5, 5))
    assert not hasattr(model, "support_")


@both
def test_average_and_best_are_untouched(kind):
    model, X, y = problem(kind, 1000, 3)
    X = X[:, ::-1]
    model.set_params(strategy="average")
    assert_allclose(answer(model.fit(X, y), X), X.mean(axis=1))
    model.set_params(max_members=2)
    assert_allclose(answer(model.fit(X, y), X), X[:, 1:].mean(axis=1))
    assert_allclose(answer(model.set_params(strategy="best").fit(X, y), X), X[:, 2])


def test_best_goes_by_the_scoring():
    X, y, _ = witnesses(2000, [1.5, 0.8])
    X = np.c_[0.5 + X[:, 0, 1] / 100, X[:, 1, 1]]
    for scoring, best in [("roc_auc", 0), ("neg_log_loss", 1), ("accuracy", 1)]:
        model = ProbabilityBlender(scoring=scoring, strategy="best").fit(X, y)
        assert model.weights_[best] == 1


@both
def test_a_near_copy_of_the_best_is_passed_over(kind):
    model, X, y = problem(kind, 3000, 3)
    X = np.concatenate([0.99 * X[:, :1] + 0.01 * X[:, 2:], X], axis=1)
    model.set_params(max_members=2).fit(X, y)
    assert model.support_[:2].sum() == 1 and model.support_[2]
    expected = answer(model, X)
    X[:, ~model.support_] = np.nan
    assert_array_equal(answer(model, X), expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_budget_buys_about_the_best_subset(seed):
    rng = np.random.default_rng(seed)
    noises, costs = rng.uniform(1, 3, 7), rng.integers(0, 5, 7)
    model = RegressionBlender(costs=costs, budget=6, max_members=4)
    kept = model.fit(*gauges(5000, noises, seed)).support_
    subsets = (list(s) for size in range(1, 5) for s in combinations(range(7), size))
    best = max(np.sum(noises[s] ** -2) for s in subsets if costs[s].sum() <= 6)
    assert costs[kept].sum() <= 6 and kept.sum() <= 4
    assert np.sum(noises[kept] ** -2) > 0.95 * best


@both
def test_a_hole_casts_no_vote(kind):
    model, X, y = problem(kind, 500)
    holes = np.random.default_rng(0).random((500, 5)) < 0.3
    holes[0], holes[1:, 0] = True, holes[1:, 0] & ~holes[1:, 1]
    gappy = X.copy()
    gappy[holes] = np.nan
    model.set_params(strategy="average", missing="skip").fit(gappy, y)
    assert_allclose(answer(model, gappy)[1:], np.nanmean(gappy[1:], axis=1))
    base = y[1:].mean() if kind == "numbers" else np.bincount(y) / 500
    expected = answer(model.set_params(strategy="blend").fit(gappy, y), gappy)
    assert_allclose(expected[0], base, atol=0.005)
    masked = np.ma.array(X, mask=np.isnan(gappy))
    model.set_params(missing="raise").fit(masked, y)
    assert_allclose(answer(model, masked), expected)


@pytest.mark.parametrize("parameters", [{"strategy": "best"}, {"max_members": 2}])
@both
def test_a_member_with_a_few_perfect_answers_is_not_chosen(kind, parameters):
    model, X, y = problem(kind, 500)
    X[:, 4] = y if kind == "numbers" else np.eye(3)[y]
    X[5:, 4] = np.nan
    assert not model.set_params(missing="skip", **parameters).fit(X, y).support_[4]


def test_the_others_stand_in_for_a_perfect_member():
    X, y = gauges(1000, [0, 1, 1, 30])
    X[::2, 0] = np.nan
    error = RegressionBlender(missing="skip").fit(X, y).predict(X) - y
    assert error[1::2].std() < 0.1 and error[::2].std() < 0.8


def cost(y, decided):
    """A miss costs nine false alarms. It takes no weights."""
    return np.mean(9 * (y > decided) + (y < decided))


@pytest.mark.parametrize(
    "scoring",
    [
        "balanced_accuracy",
        "f1",
        "matthews_corrcoef",
        lambda m, X, y: -cost(y, m.predict(X)),
    ],
)
def test_the_decision_suits_a_score_of_labels(scoring):
    X, y, truth = witnesses(6000, prior=(0.95, 0.05))
    model, scorer = ProbabilityBlender(scoring=scoring), get_scorer(scoring)
    exact = ProbabilityBlender(strategy="best").fit([[0], [1]], [0, 1])
    cuts = [truth[:, 1:] > cut for cut in (0.03, 0.05, 0.1, 0.15, 0.2, 0.25, 0.5)]
    scores = [scorer(exact, cut, y) for cut in cuts]
    found = scorer(model.fit(X[:2000], y[:2000]), X, y)
    assert found > max(scores) - 0.2 * (max(scores) - scores[-1])
    plain = ProbabilityBlender().fit(X[:2000], y[:2000])
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))


def test_costs_give_the_threshold_of_bayes():
    X, y, _ = witnesses(3000, prior=(0.8, 0.2))
    model = ProbabilityBlender(scoring=make_scorer(cost, greater_is_better=False))
    proba, decided = model.fit(X, y).predict_proba(X)[:, 1], model.predict(X)
    assert proba[decided == 1].min() == pytest.approx(0.1, abs=0.015)


def test_rare_classes_are_found_under_a_macro_score():
    X, y, _ = witnesses(4000, prior=(0.9, 0.07, 0.03))
    scorer = get_scorer("f1_macro")
    model = ProbabilityBlender(scoring="f1_macro").fit(X, y)
    assert scorer(model, X, y) > scorer(ProbabilityBlender().fit(X, y), X, y) + 0.04
    other = clone(model).fit(X[..., ::-1], 2 - y)
    assert_array_equal(2 - other.predict(X[..., ::-1]), model.predict(X))


@pytest.mark.parametrize(
    "scoring, k, loss",
    [
        ("neg_log_loss", 3, "log"),
        ("f1_micro", 3, "error"),
        ("recall_macro", 12, "balanced error"),
        ("f1", 2, "f1 of the last"),
        (make_scorer(metrics.f1_score, pos_label=0), 2, None),
        ("f1_macro", 2, "macro f1"),
        ("f1_weighted", 4, "weighted f1"),
        ("matthews_corrcoef", 3, "matthews"),
        ("roc_auc_ovr", 3, "auc of each class"),
        ("roc_auc", 2, "auc"),
        ("average_precision", 2, "ranks"),
        ("neg_brier_score", 2, "brier"),
        ("jaccard", 2, None),
        (make_scorer(metrics.fbeta_score, beta=1.1), 2, None),
    ],
)
def test_the_loss_to_fit_by_has_the_scorers_value(scoring, k, loss):
    known = Scoring.of(scoring, np.arange(k))
    assert known.fit_by == loss
    X, y, _ = witnesses(300, prior=softmax(np.arange(k) / k))
    weight, member = (
        np.arange(1, 301),
        ProbabilityBlender(strategy="best").fit(X[:, :1], y),
    )
    expected = get_scorer(scoring)(member, X[:, :1], y, sample_weight=weight)
    value = Loss.of(known, y, weight).value(X[:, 0])
    is_negated = loss in ("log", "brier", "ranks", None)
    assert (-value if is_negated else 1 - value) == pytest.approx(expected)


def test_a_balanced_log_loss_gets_balanced_probabilities():
    def balanced(model, X, y):
        weight = 1 / np.bincount(y)[y]
        return -log_loss(y, model.predict_proba(X), sample_weight=weight)

    X, y, truth = witnesses(5000, prior=(0.9, 0.1))
    even = softmax(np.log(truth / [0.9, 0.1]), axis=1)
    for scoring, expected in [(balanced, even), ("neg_brier_score", truth)]:
        proba = ProbabilityBlender(scoring=scoring).fit(X, y).predict_proba(X)
        assert np.abs(proba - expected).mean() < 0.03


def test_an_own_scorer_does_as_well_as_its_name():
    X, y = gauges(200)
    for name, function in [
        ("r2", metrics.root_mean_squared_error),
        ("d2_absolute_error_score", metrics.mean_absolute_error),
    ]:
        own = RegressionBlender(scoring=lambda m, X, y, f=function: -f(y, m.predict(X)))
        expected = function(y, RegressionBlender(scoring=name).fit(X, y).predict(X))
        assert function(y, own.fit(X, y).predict(X)) == pytest.approx(
            expected, rel=0.02
        )


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_pinball_loss_finds_the_quantile(level):
    rng = np.random.default_rng(0)
    centre, width = rng.normal(size=4000), rng.uniform(0.2, 3, 4000)
    y = centre + width * rng.exponential(size=4000)
    X = np.c_[centre + width, centre, centre + 3 * width]
    scorer = make_scorer(
        metrics.mean_pinball_loss, alpha=level, greater_is_better=False
    )
    error = RegressionBlender(scoring=scorer).fit(X, y).predict(X) - centre
    assert np.mean(np.abs(error / width / -np.log(1 - level) - 1)) < 0.2


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_mean_poisson_deviance",
        "neg_mean_gamma_deviance",
        "neg_mean_squared_log_error",
        "neg_mean_absolute_percentage_error",
        "neg_median_absolute_error",
    ],
)
def test_relative_losses_beat_the_mean_on_new_samples(scoring):
    rng = np.random.default_rng(0)
    rate = np.exp(rng.normal(1, 1.5, (6000, 1)))
    y = rng.gamma(10, rate[:, 0] / 10)
    X = np.c_[rate * np.exp(rng.normal(0, 0.2, (6000, 2))), rate + 3]
    scores = [
        get_scorer(scoring)(model.fit(X[:1000], y[:1000]), X[1000:], y[1000:])
        for model in (
            RegressionBlender(scoring=scoring),
            RegressionBlender(strategy="average"),
            RegressionBlender(scoring=scoring, strategy="best"),
        )
    ]
    assert scores[0] > max(scores[1:])


def test_an_outlier_does_not_sway_absolute_error():
    model, (X, y) = RegressionBlender(scoring="neg_mean_absolute_error"), gauges(300)
    expected = model.fit(X, y).predict(X)
    y[0] = 1e6
    assert np.abs(model.fit(X, y).predict(X) - expected).mean() < 0.15


def test_a_deviance_gets_positive_predictions():
    X, y = gauges(300)
    model = RegressionBlender(scoring="neg_mean_poisson_deviance").fit(X, y)
    assert 0 < model.predict([[-5, -5, -5]])[0] < 1
    with pytest.raises(ValueError, match="non-negative y"):
        model.fit(X - 50, y - 50)
