"""The report's middle questions: how dependent are the errors, and is it chance?"""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import distinct_labels, encode
from .._validation import Array
from ..metrics import SaturationWarning, independence_test
from ..metrics._counts import Binned, cell_ids
from ..metrics._decomposition import LOSSES
from ..metrics._evaluation import score_of
from ..metrics._heldout import MAX_NODES, has_enough_errors
from ..metrics._information import heldout_terms
from ..metrics._registry import MEASURES
from ._estimates import LEVEL, Estimate, interval
from ._evidence import Evidence

_MIN_SAMPLES = 80
# The classes with most errors get an I_E, for so many members x classes, or three.
_CLASS_BUDGET = 2_000
# The test is as valid on a random part of the data, and already very powerful.
_TEST_SAMPLES, _TEST_MEMBERS = 5_000, 200


def mean_correlation(errors: Array, counts: bool) -> dict[str, Any] | None:
    """Over the pairs whose errors vary, with an interval by sample influence."""
    z = errors[:, np.ptp(errors, axis=0) > 0].astype(np.float32 if counts else float)
    size = z.shape[1]
    if size < 2 or np.count_nonzero(errors.any(axis=1)) < 5:
        return None
    z -= z.mean(axis=0, dtype=float)
    z /= z.std(axis=0, dtype=float)
    total, n_pairs = z.sum(axis=1, dtype=float), size * (size - 1)
    row_sums = np.einsum("s,sm->m", total, z) / len(z)
    influence = (total**2 - np.einsum("sm,sm,m->s", z, z, row_sums)) / n_pairs
    found = Estimate((np.mean(total**2) - size) / n_pairs, influence).interval()
    return {key: float(np.clip(value, -1, 1)) for key, value in found.items()}


def _information(data: Binned, params: Mapping[str, Any]) -> dict[str, Any]:
    """I_E and I_SE, or the reason why they are not shown."""
    found: dict[str, Any] = {"I_E": None, "I_SE": None, "why_not": None}
    if not has_enough_errors(data):
        return found | {"why_not": "there are too few errors"}
    if len(data.codes) < _MIN_SAMPLES:
        return found | {"why_not": f"there are under {_MIN_SAMPLES} samples"}
    if params["method"] == "plugin":
        with warnings.catch_warnings():
            warnings.simplefilter("error", SaturationWarning)
            try:
                for name in ("I_E", "I_SE"):
                    found[name] = interval(score_of(MEASURES[name], data, params))
            except SaturationWarning:
                found["why_not"] = "the plug-in is saturated; use method='heldout'"
    elif len(data.names) * (data.n_bins - 1) > MAX_NODES:
        found["why_not"] = f"members x (bins - 1) is past {MAX_NODES:,}"
    else:
        for name in ("I_E", "I_SE"):
            terms = heldout_terms(data, name == "I_SE", params["random_state"])
            found[name] = Estimate.mean_of(terms).interval()
    return found


def how_dependent(
    evidence: Evidence, errors: Array, binned: Binned | None, params: Mapping[str, Any]
) -> dict[str, Any]:
    """`errors` are 0 or 1, or for regressors the residuals."""
    counts = evidence.classes is not None

    def describe(rows: Any, with_information: bool = True) -> dict[str, Any]:
        some = errors[rows]
        terms = some.mean(axis=1) if counts else (some**2).mean(axis=1)
        found: dict[str, Any] = {
            "n_samples": len(some),
            "member_error": Estimate.mean_of(terms, counts).loss_interval(),
            "correlation": mean_correlation(some, counts),
        }
        if binned is not None and with_information:
            return found | _information(
                replace(binned, codes=binned.codes[rows], cache={}), params
            )
        why_not = "they need a delta" if binned is None else "harder classes came first"
        return found | {"I_E": None, "I_SE": None, "why_not": why_not}

    found = describe(slice(None))
    found.update(by_class=[], decomposition=None)
    if evidence.kind == "regressor":
        terms = LOSSES["squared"](evidence.answers.predictions)
        keys = "ensemble_loss", "member_loss", "diversity"
        found["decomposition"] = {
            k: Estimate.mean_of(t).interval() for k, t in zip(keys, terms)
        }
    elif evidence.kind != "separate outputs":
        labels, index = np.unique(evidence.target, return_inverse=True)
        order = np.argsort(-np.bincount(index, errors.mean(axis=1)), kind="stable")
        most = max(3, _CLASS_BUDGET // errors.shape[1])
        found["by_class"] = [
            {"class": labels.tolist()[k]} | describe(index == k, rank < most)
            for rank, k in enumerate(order)
        ]
    return found


def beyond_chance(
    evidence: Evidence, errors: Array, n_permutations: int, rng: np.random.RandomState
) -> dict[str, Any]:
    """A permutation test within the true classes."""
    rows = rng.permutation(len(errors))[:_TEST_SAMPLES]
    varying = np.flatnonzero(np.ptp(errors[rows], axis=0) > 0)
    errors = errors[rows][:, rng.permutation(varying)[:_TEST_MEMBERS]]
    found = {"n_samples": len(rows), "n_members": errors.shape[1]}
    if errors.shape[1] < 2 or np.count_nonzero(errors.any(axis=1)) < 5:
        return found | dict.fromkeys(
            ["measure", "statistic", "expected", "pvalue", "dependent"]
        )
    params: dict[str, Any] = {"measure": "residual_correlation"}
    if evidence.classes is not None:
        target = evidence.target[rows].reshape(len(rows), -1)
        labels = distinct_labels(target)
        strata = cell_ids(encode(target, labels), len(labels))
        params = {"measure": "phi_R", "diagonal": False, "strata": strata}
    result = independence_test(
        np.zeros(len(rows)),
        errors,
        n_permutations=n_permutations,
        random_state=rng,
        **params,
    )
    return found | {
        "measure": params["measure"],
        "statistic": result.statistic,
        "expected": float(result.null_distribution.mean()),
        "pvalue": result.pvalue,
        "dependent": result.pvalue <= LEVEL,
    }
