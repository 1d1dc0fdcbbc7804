"""From what a model says to an estimate of its loss, under any scoring."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._utils.arrays import encode
from .._utils.validation import Array
from . import formulas as _influence
from .estimate import MIN_UNITS, Estimate, Units
from .formulas import Truth
from .scorers import RESPONSES, Responses, check_scoring, responses_of, score

N_FOLDS = 5
_N_BLOCKS = 4 * N_FOLDS
# These weigh a sample alike whatever its class, so a rare class does not unsettle them.
_MEANS = "accuracy", "neg_log_loss", "neg_brier_score"
# A jackknife cannot tell how these vary.
_NOT_SMOOTH = "neg_max_error", "neg_median_absolute_error"


def responses_for(scoring: Any, classes: Array | None) -> list[str]:
    """The methods that `scoring` can work from; none if it does not fit the classes."""
    if scoring is None:
        return ["predict"]
    return responses_of(check_scoring(scoring), classes)


class Loss:
    """The loss on one test set, where lower is better. A tie is an even guess."""

    def __init__(
        self,
        scoring: Any,
        y: Array,
        classes: Array | None,
        units: Units,
        seed: int,
        eps: float = 0.0,
    ) -> None:
        usual = "neg_mean_squared_error" if classes is None else "accuracy"
        self.scoring = usual if scoring is None else scoring
        self.classes, self.units, self.seed = classes, units, seed
        self.key = self.scoring if isinstance(self.scoring, str) else ""
        self.best_score = float(bool(self.key) and not self.key.startswith("neg_"))
        if self.key == usual:
            self.name = "mean squared error" if classes is None else "error rate"
        elif self.best_score:
            self.name = f"1 - {self.key}"
        else:
            self.name = self.key.removeprefix("neg_") or "negated score"

        self.scorer = check_scoring(self.scoring)
        if classes is None:
            self.truth = Truth(y, np.zeros(len(y), dtype=np.intp), None, units)
            formulas = _influence.FOR_NUMBERS
        else:
            self.truth = Truth(y, encode(y, classes), classes, units, eps)
            formulas = _influence.FOR_CLASSES
            if len(classes) == 2:
                is_one = classes.tolist()[1] == 1
                formulas = (
                    _influence.FOR_POSITIVES if is_one else _influence.FOR_TWO_CLASSES
                )
        self.formula = formulas.get(self.key)
        self.responses = responses_for(scoring, classes)
        if self.formula is _influence.brier:  # for over two classes only since 1.7
            self.responses = ["predict_proba"]

    @property
    def is_on_scores(self) -> bool:
        return any(response != "predict" for response in self.responses)

    def on(self, rows: Array) -> "Loss":
        """The same loss on some of the rows. The repeats of a row are one unit."""
        if np.array_equal(rows, np.arange(len(self.truth.y))):
            return self
        unit = rows if self.units.unit is None else self.units.unit[rows]
        units = replace(
            self.units.take(rows), unit=np.unique(unit, return_inverse=True)[1]
        )
        y, eps = self.truth.y[rows], self.truth.eps
        return Loss(self.scoring, y, self.classes, units, self.seed, eps)

    @cached_property
    def _unit_block(self) -> Array:
        n_units = len(self.units.unit_share)
        return np.random.RandomState(self.seed).permutation(n_units) % _N_BLOCKS

    @cached_property
    def _row_block(self) -> Array:
        unit = self.units.unit
        return self._unit_block if unit is None else self._unit_block[unit]

    @property
    def row_fold(self) -> Array:
        """A random fold for each row, which keeps units whole."""
        return self._row_block % N_FOLDS

    def fold_of(self, estimate: Estimate) -> Array:
        """The same folds, for each of an estimate's units."""
        if self.formula is None:
            return np.arange(len(estimate.deviations)) % N_FOLDS
        return self._unit_block % N_FOLDS

    def can_score(self, said: Responses) -> bool:
        return not self.responses or any(name in said for name in self.responses)

    def __call__(self, said: Responses, rows: Array | None = None) -> Estimate:
        """On the `rows` of a mask, if given. A NaN is no prediction."""
        if not self.can_score(said):
            raise ValueError(
                f"scoring asks for more than the model gives: it needs "
                f"{' or '.join(self.responses)}. Use a score on predict."
            )
        if self.classes is None and (gaps := np.isnan(said["predict"])).any():
            rows = ~gaps if rows is None else rows & ~gaps
            said = {"predict": np.where(gaps, self.truth.y, said["predict"])}
        truth = self.truth
        if rows is not None:
            truth = replace(truth, units=self.units.weighted(rows))
        if self.formula is None:
            found = self._jackknife(said, truth.units)
        elif truth.units.count:
            found = self.formula(said, truth)
        else:
            return truth.units.mean(truth.units.share)
        if self.classes is not None and self.key not in _MEANS:
            # Among many classes, each one has too little say to unsettle the whole.
            few = truth.rarest * max(1, truth.n_classes / 4) < MIN_UNITS - 1e-6
            found.doubt = found.doubt or ("rare class" if few else None)
        return found

    def _jackknife(self, said: Responses, units: Units) -> Estimate:
        """Leave out each of a few blocks of units."""
        source, responses, part = self._untied(said)
        y, block = self.truth.y[source], self._row_block[source]
        weight = units.share[source] * part / units.share.max()

        def loss(rows: Array) -> float:
            some = {name: values[rows] for name, values in responses.items()}
            own = None if (weight[rows] == 1).all() else weight[rows]
            return self.best_score - score(
                self.scorer, some, self.classes, y[rows], own
            )

        blocks = Units(np.bincount(self._row_block, units.share), None, units.doubts)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                value = loss(weight > 0) if units.count else np.nan
            except AttributeError as error:
                raise ValueError(
                    f"scoring asks for more than the model gives: {error}"
                ) from error
            try:
                without = np.array(
                    [
                        loss((weight > 0) & (block != b))
                        for b in range(len(blocks.share))
                    ]
                )
            except ValueError:  # as where a block holds all of a class
                without = np.full(len(blocks.share), np.nan)
        deviations = (value - without) * (1 - blocks.share)
        deviations -= blocks.share * deviations.sum()
        stable = np.isfinite(deviations).all() and self.key not in _NOT_SMOOTH
        # A score on labels may stay put until one more sample of a rare class errs.
        step = 0.0
        if self.classes is not None and self.best_score and not self.is_on_scores:
            step = 0.5 / (self.truth.rarest * max(1, self.truth.n_classes / 2))
        return Estimate(
            value,
            np.nan_to_num(deviations),
            blocks,
            bounds=(0 if self.key else -np.inf, np.inf),
            unseen=(step, step),
            doubt=None if stable else "unstable score",
        )

    def _untied(self, said: Responses) -> tuple[Array, Responses, Array]:
        """A row for each tied class: its source, the responses, and its share."""
        rows = np.arange(len(self.truth.y))
        responses = {name: said[name] for name in said.keys() & RESPONSES}
        if (
            "tied" not in said
            or self.classes is None
            or "predict" not in self.responses
        ):
            return rows, responses, np.ones(len(rows))
        tied = said["tied"]
        if self._takes_weights:
            rows, guess = np.nonzero(tied)
            part = 1 / tied.sum(axis=1)[rows]
        else:
            # Classes draw in the order in which they occur, however they are spelt.
            first = np.full(len(self.classes) + 1, len(rows))
            np.minimum.at(first, self.truth.codes, rows)
            draws = np.random.RandomState(self.seed).rand(*tied.shape) + 1
            rank = np.argsort(np.argsort(first[:-1], kind="stable"))
            guess, part = (draws[:, rank] * tied).argmax(axis=1), np.ones(len(rows))
        responses = {name: values[rows] for name, values in responses.items()}
        return rows, responses | {"predict": self.classes[guess]}, part

    @cached_property
    def _takes_weights(self) -> bool:
        y = self.truth.y
        try:
            score(self.scorer, {"predict": y}, self.classes, y, np.ones(len(y)))
        except (TypeError, AttributeError):
            return False
        return True
