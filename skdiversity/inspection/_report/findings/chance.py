"""Are the errors more dependent than chance makes them?"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ...._data.predictions import Predictions
from ...._losses.estimate import LEVEL
from ...._utils.arrays import encode_by_appearance
from ...._utils.fitting import MAX_SEED
from ...._utils.splitting import take_rows
from ....metrics._evaluation import Evaluation
from ....metrics._independence import blocks_to_permute, permutation_test
from ....metrics._registry import MEASURES
from .member_losses import MemberLosses
from .shared import some_rows
from .types import Chance

# The test is as valid on a random part of the data, and already very powerful.
_TEST_MEMBERS = 50


def beyond_chance(
    ensemble: MemberLosses,
    n_permutations: int,
    rng: np.random.RandomState,
    has_blocks: bool,
) -> Chance:
    """A permutation test, within the true classes where they have samples to swap."""
    table, n_answers = ensemble.outputs.table, ensemble.asked_share.sum()
    rows = some_rows(ensemble.loss.units, np.clip(n_answers, 10, _TEST_MEMBERS), rng)
    varying = np.flatnonzero(np.ptp(ensemble.errors[rows], axis=0) > 0)
    cells = np.ix_(rows, rng.permutation(varying)[:_TEST_MEMBERS])
    errors = ensemble.errors[cells]
    params: dict[str, Any] = {"measure": "residual_correlation"}
    if ensemble.outputs.classes is not None:
        params = {"measure": "phi_R"}
        if ensemble.asked is not None:  # phi_R is mostly noise where pairs share little
            params = {"measure": "correlation"}
        if (
            classes := replace(table, scores=None).take(rows).true_classes()
        ) is not None:
            params["strata"] = classes
    chance: Chance = {
        "n_samples": len(rows),
        "n_members": errors.shape[1],
        "within_classes": "strata" in params,
        "measure": None,
        "statistic": None,
        "expected": None,
        "pvalue": None,
        "dependent": None,
    }
    if errors.shape[1] < 2 or np.count_nonzero(errors.any(axis=1)) < 5:
        return chance
    is_regression = ensemble.outputs.classes is None
    asked = None if ensemble.asked is None else ensemble.asked[cells]
    some = Predictions(
        np.zeros((len(rows), 1), errors.dtype),
        errors,
        take_rows(table.weight, rows),
        [""] * errors.shape[1],
        task="regression" if is_regression else "labels",
        asked=asked,
        answered=asked,
        groups=take_rows(table.groups, rows),
    )
    used, _ = some.find_usable()
    some, measure = some.take(used), MEASURES[params["measure"]]
    strata = encode_by_appearance(params.get("strata", np.zeros(len(rows)))[used])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are about a table that nobody has seen
        result = permutation_test(
            measure,
            Evaluation(some, {}).input_of(measure),
            params,
            strata,
            blocks_to_permute(some.groups)
            if has_blocks and some.groups is not None
            else some.groups,
            n_permutations,
            int(rng.randint(MAX_SEED)),
        )
    if np.isfinite(result.pvalue):
        chance["measure"], chance["statistic"] = params["measure"], result.statistic
        chance["expected"] = float(np.nanmean(result.null_distribution))
        chance["pvalue"], chance["dependent"] = result.pvalue, result.pvalue <= LEVEL
    return chance
