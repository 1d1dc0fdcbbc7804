import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdiversity import AnswerLog, DiversityReport, RegressionBlender
from skdiversity.metrics import diversity_score


def ratings(size, seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(3, 1, size)
    return (truth[:, None] + rng.normal(0, 0.7, (size, 3))).round().clip(1, 5), truth


def as_log(table):
    items, members = np.indices(table.shape).reshape(2, -1)
    return AnswerLog(items, members, table.ravel())


def alpha(table, level):
    return diversity_score(None, table, measure="krippendorff_alpha", level=level)


@pytest.mark.parametrize("container", [np.asarray, as_log])
def test_the_report_names_its_level_and_shows_the_ordinal_alpha(container):
    table = ratings(100, 0)[0] ** 2
    report = DiversityReport.from_predictions(None, container(table))
    part = report.to_dict()["dependence"]
    assert_allclose(part["ordinal_alpha"]["value"], alpha(table, "ordinal"))
    assert "nominal level" in report.details()
    for level in "nominal", "ordinal", "interval":
        report = DiversityReport.from_predictions(None, container(table), level=level)
        part = report.to_dict()["dependence"]
        assert_allclose(part["alpha"]["value"], alpha(table, level))
        assert part["ordinal_alpha"] is None and f"{level} level" in report.details()
    with pytest.raises(ValueError, match="pass delta"):
        DiversityReport.from_predictions(table[:, 0], table, level="ordinal")


def test_the_interval_of_the_ordinal_alpha_covers():
    truth, hits = alpha(ratings(200_000, 0)[0], "ordinal"), []
    for seed in range(1, 201):
        report = DiversityReport.from_predictions(None, ratings(80, seed)[0])
        ends = report.to_dict()["dependence"]["ordinal_alpha"]
        hits.append(ends["low"] <= truth <= ends["high"])
    assert np.mean(hits) >= 0.93


def test_a_regression_blender_takes_a_log():
    table, truth = ratings(200, 0)
    blend = RegressionBlender().fit(as_log(table), dict(enumerate(truth)))
    expected = RegressionBlender().fit(table, truth).predict(table)
    assert_allclose(blend.predict(as_log(table)), expected)
