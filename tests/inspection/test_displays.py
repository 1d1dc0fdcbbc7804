import subprocess
import sys
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import BaggingRegressor, RandomForestClassifier
from sklearn.metrics import cohen_kappa_score
from sklearn.naive_bayes import GaussianNB

from skdiversity import ECOCClassifier, member_outputs
from skdiversity.datasets import make_dependent_errors
from skdiversity.inspection import (
    ComparisonDisplay,
    DiversityReport,
    KappaErrorDisplay,
    PairwiseDiversityDisplay,
)
from skdiversity.members import MemberOutputs
from skdiversity.metrics import pairwise_diversity
from skdiversity.model_selection import Comparison

# As formulas, the last two would not even parse.
NAMES = ["<script>", "$x_$", "_$y^$"]


def errors(n_members, structure="families"):
    return make_dependent_errors(2000, n_members, structure=structure, random_state=0)[
        :2
    ]


def comparison(names=NAMES, measure="$m_$"):
    rng = np.random.default_rng(0)
    scores = {
        n: {k: rng.random(5) for k in ("accuracy", "member_error", measure)}
        for n in names
    }
    return Comparison(scores, test="paired", runs="folds", test_train_ratio=0.25)


def test_the_heat_map_is_ordered_by_cluster_with_a_masked_diagonal():
    y, y_pred = errors(20)
    shuffle = np.random.default_rng(0).permutation(20)
    ax = plt.subplots()[1]
    display = PairwiseDiversityDisplay.from_predictions(y, y_pred[:, shuffle], ax=ax)
    assert display.ax_ is ax
    members, image = shuffle[display.order_], display.im_.get_array()
    assert np.count_nonzero(np.diff(members // 4)) == 4
    assert_array_equal(image.mask, np.eye(20))
    assert_allclose(image.data, pairwise_diversity(y, y_pred[:, members]))


def test_a_difference_diverges_from_zero(digits):
    X_train, X, y_train, y = digits
    a, b = (
        RandomForestClassifier(4, max_features=m, random_state=0).fit(X_train, y_train)
        for m in (1, 64)
    )
    display = PairwiseDiversityDisplay.from_estimator(a, X, y, baseline=b, measure="q")
    first, second = (
        pairwise_diversity(y, member_outputs(m, X).y_pred, measure="q") for m in (a, b)
    )
    assert_allclose(display.matrix, first - second)
    assert display.im_.norm(0) == 0.5
    assert display.im_.get_cmap().name == "RdBu_r"
    with pytest.raises(ValueError, match="equally many"):
        display - PairwiseDiversityDisplay(np.eye(3), measure="q")


def test_defaults_follow_the_kind_of_model(diabetes, wine):
    X, _, y, _ = diabetes
    model = BaggingRegressor().fit(X, y)
    assert (
        PairwiseDiversityDisplay.from_estimator(model, X, y).measure
        == "residual_correlation"
    )
    with pytest.raises(ValueError, match="needs delta"):
        KappaErrorDisplay.from_estimator(model, X, y)
    ecoc = ECOCClassifier(GaussianNB()).fit(wine[0], wine[2])
    assert KappaErrorDisplay.from_estimator(ecoc, wine[1], wine[3]).kappa.shape == (3,)


def test_kappa_error_points():
    y, y_pred = errors(3, "chain")
    points = KappaErrorDisplay.from_predictions(y, y_pred).scatter_.get_offsets()
    expected = [
        (cohen_kappa_score(*y_pred[:, pair].T), np.mean(y != y_pred[:, pair].T))
        for pair in ([0, 1], [0, 2], [1, 2])
    ]
    assert_allclose(points, expected)


@pytest.mark.parametrize("n_members", [3, 25, 200])
def test_names_do_not_overlap(n_members):
    names = [f"model {i}" for i in range(n_members)]
    for ax in (
        PairwiseDiversityDisplay.from_predictions(*errors(n_members)).ax_,
        ComparisonDisplay(comparison(names)).plot().ax_,
    ):
        ax.figure.canvas.draw()
        boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
        assert len(boxes) >= 3
        assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_gaps_leave_each_pair_its_shared_samples():
    y, y_pred = errors(3, "chain")
    holed = y_pred.astype(float)
    holed[:500, 0] = holed[1500:, 1] = np.nan
    shared = y[500:1500], y_pred[500:1500, :2]
    heat = PairwiseDiversityDisplay.from_predictions(y, holed, missing="skip")
    assert heat.matrix[0, 1] == pytest.approx(pairwise_diversity(*shared)[0, 1])
    points = KappaErrorDisplay.from_predictions(y, holed, missing="skip")
    assert points.kappa[0] == pytest.approx(cohen_kappa_score(*shared[1].T))
    assert points.error[0] == pytest.approx(np.mean(shared[1] != shared[0][:, None]))
    failed = KappaErrorDisplay.from_predictions(y, holed, missing="wrong")
    assert failed.error[0] == pytest.approx(np.mean(holed[:, :2] != y[:, None]))


@pytest.mark.parametrize("display", [PairwiseDiversityDisplay, KappaErrorDisplay])
def test_tables_are_read_as_by_the_measures(display):
    y, y_pred = errors(3, "chain")
    values = "matrix" if display is PairwiseDiversityDisplay else "kappa"
    columns = dict(zip("abc", (0.2 + 0.6 * y_pred.T).tolist()))
    assert_allclose(
        getattr(display.from_predictions(np.array(["no", "yes"])[y], columns), values),
        getattr(display.from_predictions(y, y_pred), values),
    )
    holed = y_pred.astype(float)
    holed[:1000, 0] = holed[1000:, 1] = np.nan
    with pytest.warns(UserWarning, match="'member_0' with 'member_1'") as caught:
        drawn = display.from_predictions(y, holed, missing="skip")
    assert len(caught) == 1
    drawn.figure_.canvas.draw()
    with pytest.raises(ValueError, match='missing="skip"'):
        display.from_predictions(y, holed)


def test_a_model_that_leaves_members_unasked():
    y, y_pred = errors(3, "chain")
    gaps = np.random.default_rng(0).random(y_pred.shape) < 0.4
    masked, weight = np.ma.masked_array(y_pred, gaps), np.arange(2000) % 3

    class Panel:
        def member_outputs(self, X, y, response):
            return MemberOutputs(y, masked, classes=[0, 1])

    for display, values in [
        (PairwiseDiversityDisplay, "matrix"),
        (KappaErrorDisplay, "error"),
    ]:
        assert_allclose(
            getattr(
                display.from_estimator(Panel(), y_pred, y, sample_weight=weight), values
            ),
            getattr(display.from_predictions(y, masked, sample_weight=weight), values),
        )


def test_names_stay_text():
    data = errors(3)
    figures = [
        PairwiseDiversityDisplay.from_predictions(*data, names=NAMES).figure_,
        KappaErrorDisplay.from_predictions(*data, names=NAMES, name=NAMES[2]).figure_,
        ComparisonDisplay(comparison()).plot().figure_,
        DiversityReport.from_predictions(*data, names=NAMES).plot(),
    ]
    for figure in figures:
        figure.canvas.draw()
        written = " ".join(text.get_text() for text in figure.findobj(plt.Text))
        assert all(name in written for name in NAMES)


def test_a_comparison_in_given_axes():
    result, (left, right) = comparison(["a", "b"], "I_E"), plt.subplots(1, 2)[1]
    assert ComparisonDisplay(result).plot(left).ax_.get_xlabel() == "I_E"
    assert left.get_title() == f"p = {result.pvalue('a', 'b', 'I_E'):.2g}"
    assert_allclose(
        left.lines[-1].get_xdata(), [result.scores[m]["I_E"].mean() for m in "ab"]
    )
    with pytest.raises(ValueError, match="ax must hold 3"):
        ComparisonDisplay(result).plot([left, right])


def test_without_the_optional_packages():
    program = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "dask", "distributed"]))
from skdiversity.inspection import DiversityReport
report = DiversityReport.from_predictions([0, 1], [[0, 1], [1, 1]])
print(report.to_html()[:15])
report.plot()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    )
    assert done.stdout.strip() == "<!doctype html>"
    assert done.stderr.strip().endswith("pip install matplotlib")
