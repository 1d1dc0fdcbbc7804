"""The report on panels as evaluators hold them."""

import json
import pickle

import krippendorff
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from skdiversity import AnswerLog, DiversityReport

QUICK = {"method": "plugin", "n_permutations": 19}
ACCURACY = np.array([0.85, 0.45, 0.45, 0.45])


def words(text):
    return " ".join(str(text).split())


def panel(n=600, n_classes=3):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n)
    is_right = rng.random((n, 4)) < ACCURACY
    wrong = (y[:, None] + rng.integers(1, 3, size=(n, 4))) % n_classes
    return y, np.where(is_right, y[:, None], wrong), is_right


def test_a_log_gives_the_report_of_its_wide_table():
    y, table, _ = panel()
    labels, ids = np.array(["no", "unsure", "yes"]), [f"q{i:03}" for i in range(600)]
    wide = pd.DataFrame(labels[table], ids, list("abcd"))
    wide = wide.mask(np.random.default_rng(1).random(wide.shape) < [0, 0.2, 0.2, 0.2])
    long = wide.reset_index().melt("index").dropna().sample(frac=1, random_state=0)
    log, truth = AnswerLog(*(long[c] for c in long)), pd.Series(labels[y], ids)
    of_log = DiversityReport.from_predictions(truth[::-1], log, **QUICK).to_dict()
    of_wide = DiversityReport.from_predictions(
        truth, wide, missing="skip", **QUICK
    ).to_dict()
    for key in "summary", "ensemble", "dependence", "members", "remedies", "failures":
        assert of_log[key] == of_wide[key]
    names = {"y_pred": log, "y_true": truth}
    exec(of_log["code"], names)
    assert names["better"].score(log, truth) > 0.8


def test_open_answers_are_only_compared_for_equality():
    y, table, is_right = panel(n_classes=5000)
    numbers = DiversityReport.from_predictions(y / 4, table / 4, labels="open", **QUICK)
    strings = DiversityReport.from_predictions(
        y.astype(str), table.astype(str), labels="open", **QUICK
    )
    found = numbers.to_dict()
    assert str(numbers) == str(strings)
    losses = [member["loss"]["value"] for member in found["members"]]
    assert losses == pytest.approx(1 - is_right.mean(axis=0))
    tied = [np.flatnonzero(c == c.max()) for c in map(np.bincount, table)]
    vote = np.mean([(truth in top) / len(top) for truth, top in zip(y, tied)])
    assert found["ensemble"]["loss"]["value"] == pytest.approx(1 - vote)
    assert found["ensemble"]["constant_loss"] is None
    assert found["dependence"]["by_class"] == []
    names = {"y_pred": table[:300] / 4, "y_true": y[:300] / 4}
    exec(found["code"], names)
    assert np.mean(names["better"].predict(table[300:] / 4) == y[300:] / 4) > vote
    with pytest.raises(ValueError, match="only right or wrong"):
        DiversityReport.from_predictions(y, table, labels="open", scoring="f1_macro")


def test_marks_give_the_dependence_and_no_claim_about_the_vote():
    y, table, is_right = panel()
    report = DiversityReport.from_predictions(None, is_right, labels="correct", **QUICK)
    found = report.to_dict()
    of_answers = DiversityReport.from_predictions(y, table, **QUICK).to_dict()
    assert found["dependence"]["worth"] == pytest.approx(
        of_answers["dependence"]["worth"]
    )
    assert [m["loss"] for m in found["members"]] == [
        m["loss"] for m in of_answers["members"]
    ]
    assert {m["change_if_dropped"] for m in found["members"]} == {None}
    assert found["ensemble"]["loss"] is found["code"] is found["early_exit"] is None
    assert "does not show how the members would vote" in words(report)
    assert "<img" in report._repr_html_()
    with pytest.raises(ValueError, match='pass labels="correct"'):
        DiversityReport.from_predictions(np.ones(600, int), 1 * is_right)


def test_without_truth_only_agreement_is_claimed():
    _, table, _ = panel()
    table[:, 3] = table[:, 2]
    report = DiversityReport.from_predictions(None, table, names=[*"abc", "<d>"])
    report = pickle.loads(pickle.dumps(report))
    found = json.loads(json.dumps(report.to_dict()))
    alpha = krippendorff.alpha(table.T, level_of_measurement="nominal")
    assert found["dependence"]["alpha"]["value"] == pytest.approx(alpha)
    assert found["dependence"]["worth"] is found["ensemble"]["loss"] is None
    kappa = cohen_kappa_score(table[:, 0], table[:, 1])
    assert report.pair_correlation[0, 1] == pytest.approx(kappa)
    for text in words(report), words(report.details()):
        assert "'<d>' and 'c' always agree" in text
        assert "need true labels" in text
    assert "<d>" not in report._repr_html_()
    assert report.plot().axes


def test_the_line_for_early_exit_runs_on_a_log():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    table = np.array(["no", "yes"])[y[:, None] ^ (rng.random((1000, 7)) < 0.02)]
    items, judges = np.indices(table.shape).reshape(2, -1)
    log = AnswerLog(items, judges, table.ravel())
    truth = dict(enumerate(np.array(["no", "yes"])[y[:600]]))
    report = DiversityReport.from_predictions(truth, log, remedies=False, **QUICK)
    names = {"y_pred": log, "y_true": truth}
    exec(report.to_dict()["early_exit_code"], names)
    assert np.mean((names["cheaper"].predict(table) == "yes") == y) > 0.985
