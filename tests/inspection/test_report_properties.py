"""No finding depends on how classes are spelt, on order, or on the weights' scale."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from skdiversity.inspection import DiversityReport

# A seed does not shrink, and trying takes minutes.
few = settings(max_examples=6, phases=[Phase.generate])
SEEDS = st.integers(0, 10**6)
KINDS = st.sampled_from(
    [(False, None), (False, "balanced_accuracy"), (True, None), (True, "neg_log_loss")]
)
NAMES = np.array(list("abcd"))
QUICK = {"method": "plugin", "n_permutations": 19}


def pool(seed, as_probabilities):
    """Four members, so that votes tie, on classes of unequal size."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, 240, p=[0.6, 0.25, 0.15])
    scores = rng.normal(size=(240, 1, 3)) + rng.normal(size=(240, 4, 3))
    scores += np.eye(3)[y][:, None] * np.array([0.3, 1.5, 2, 2])[:, None]
    return y, softmax(scores, axis=2) if as_probabilities else scores.argmax(axis=2)


def flat(found, path=()):
    """Each leaf by its path; members and classes by name, not by position."""
    if isinstance(found, dict):
        items = found.items()
    elif isinstance(found, list) and found and isinstance(found[0], dict):
        items = [
            (r.get("name", r.get("n_members", r.get("n_samples"))), r) for r in found
        ]
    else:
        return {path: sorted(found) if isinstance(found, list) else found}
    return {k: v for key, item in items for k, v in flat(item, (*path, key)).items()}


def findings(y, y_pred, without=(), **params):
    params = {"names": NAMES} | QUICK | params
    leaves = flat(DiversityReport.from_predictions(y, y_pred, **params).to_dict())
    return {path: v for path, v in leaves.items() if not {*without} & {*path}}


def assert_same(first, second):
    assert first == {
        path: pytest.approx(v, rel=1e-3, abs=1e-5) if isinstance(v, float) else v
        for path, v in second.items()
    }


@few
@given(SEEDS, KINDS, st.permutations(["yes", "Maybe", "no"]))
def test_renaming_the_classes_changes_nothing(seed, kind, spelling):
    (y, y_pred), spelling = pool(seed, kind[0]), np.array(spelling)
    renamed = y_pred[:, :, np.argsort(spelling)] if kind[0] else spelling[y_pred]
    # Early exit has to match a real label, and a real tie goes to the first class.
    params = {"scoring": kind[1], "without": ["class", "early_exit"]}
    assert_same(findings(y, y_pred, **params), findings(spelling[y], renamed, **params))


@few
@given(SEEDS, KINDS, st.permutations(range(4)))
def test_reordering_the_members_changes_only_the_shuffles(seed, kind, order):
    y, y_pred = pool(seed, kind[0])
    # The advice lists the members that it keeps in the order of their columns.
    params = {"scoring": kind[1], "without": ["pvalue", "expected", "advice", "code"]}
    assert_same(
        findings(y, y_pred, **params),
        findings(y, y_pred[:, order], names=NAMES[order], **params),
    )


@few
@given(SEEDS, KINDS)
def test_reordering_the_rows_changes_only_what_is_drawn(seed, kind):
    y, y_pred = pool(seed, kind[0])
    order = np.random.default_rng(seed).permutation(len(y))
    drawn = ["pvalue", "expected", "best_member_loss", "gain_over_best", "verdict"]
    drawn += ["early_exit", "rows"]
    params = {"scoring": kind[1], "remedies": False, "without": drawn}
    assert_same(
        findings(y, y_pred, **params), findings(y[order], y_pred[order], **params)
    )


@few
@given(SEEDS, KINDS, st.sampled_from([1e-9, 0.1, 0.2, 1 / 3, 1e7]))
def test_scaling_the_weights_changes_nothing(seed, kind, scale):
    y, y_pred = pool(seed, kind[0])
    members, rows = np.array([1, 2, 3, 4]), 1.0 + np.arange(len(y)) % 3
    assert_same(
        *(
            findings(
                y, y_pred, scoring=kind[1], weights=members * s, sample_weight=rows * s
            )
            for s in (1, scale)
        )
    )


@few
@given(SEEDS, KINDS)
def test_repeating_each_row_within_a_group_changes_no_interval(seed, kind):
    y, y_pred = pool(seed, kind[0])
    rows = np.repeat(np.arange(len(y)), 3)
    only = {"scoring": kind[1], "remedies": False}
    once, thrice = (
        findings(y, y_pred, **only),
        findings(y[rows], y_pred[rows], groups=rows, **only),
    )
    kept = [
        p for p in once if p[0] in ("ensemble", "members") or p[1:2] == ("correlation",)
    ]
    assert_same(*({path: found[path] for path in kept} for found in (once, thrice)))
