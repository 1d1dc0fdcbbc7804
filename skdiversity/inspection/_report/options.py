"""What the caller asked of the report, and how the data was given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._data.predictions import Predictions
from ..._utils.splitting import Splits
from ..._utils.validation import Array
from .findings.types import Columns

N_PERMUTATIONS = 199


@dataclass(frozen=True)
class Candidates:
    """Models of other kinds, fitted on the members' folds."""

    tables: dict[str, Predictions]
    #: The reason, for each one that could not be fitted or scored.
    failed: dict[str, str]
    #: The seed of `make_candidates`; None for the caller's own models.
    seed: int | None = None
    columns: Columns | None = None
    #: Beside one plain model, each member's seconds for one row and for 1,000.
    seconds: Array | None = None


@dataclass(frozen=True)
class Options:
    """The record of a call, from which the printed lines repeat its arguments."""

    scoring: Any = None
    remedies: bool = True
    missing: str = "raise"
    #: The names of the arguments that were passed, among sample_weight, groups, labels.
    passed: tuple[str, ...] = ()
    #: For the measures, and `n_permutations`.
    params: Mapping[str, Any] = field(default_factory=dict)
    #: The model, or None for a table.
    model: Any = None
    cv: Any = None
    #: Folds over the caller's rows that the remedies must keep to.
    splits: Splits | None = None
    #: Any other folds that the model was fitted on.
    model_splits: Splits = ()
    verbose: bool = False
    #: The features, to find slices in, and the name of each of the caller's rows.
    X: Any = None
    index: Any = None
    candidates: Candidates | None = None
    #: What seeded the members, and the caller's `memory`.
    seed: int | None = None
    memory: Any = None
    #: Whether the rows are the items of a log, and so in the order of their ids.
    is_log: bool = False
    #: The number of rows that share their fold with a copy of themselves.
    n_copies: int = 0
    #: The level of Krippendorff's alpha.
    level: str | None = None

    @property
    def is_oob(self) -> bool:
        return isinstance(self.cv, str)

    @property
    def is_fitted(self) -> bool:
        return self.cv is None or self.is_oob

    @property
    def has_model(self) -> bool:
        return self.model is not None

    @property
    def is_one_model(self) -> bool:
        """Whether the members are a plain model and then the candidates."""
        return self.candidates is not None and self.candidates.seconds is not None

    @property
    def n_permutations(self) -> int:
        return self.params.get("n_permutations", N_PERMUTATIONS)

    def fold_of(self, table: Predictions) -> Array | None:
        """The one of the `model_splits` that gave each row of the table."""
        if not self.model_splits:
            return None
        tests = [test for _, test in self.model_splits]
        fold = np.zeros(max(map(np.max, tests)) + 1, np.intp)
        for number, test in enumerate(tests):
            fold[test] = number
        return fold if table.rows is None else fold[table.rows]
