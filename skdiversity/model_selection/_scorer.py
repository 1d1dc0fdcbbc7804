"""Diversity as a scikit-learn scorer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import (
    UNCHANGED,
    MetadataRequest,
    get_routing_for_object,
)

from .._data.predictions import Predictions
from .._losses.scorers import declines_weights
from .._utils.arrays import n_rows
from .._utils.persistence import Versioned
from .._utils.validation import check_weights
from ..members import member_outputs
from ..metrics import Measure
from ..metrics._binning import require_fixed_edges
from ..metrics._registry import MEASURES
from ._all_classes import score_on_all_classes
from ._measuring import check_measures, evaluations, response_for


def named_scorers(scoring: Any) -> dict[str, Any]:
    """Convert any form of scikit-learn's ``scoring`` to a dict of scorers or names."""
    if scoring is None:
        return {}
    if isinstance(scoring, str):
        scoring = [scoring]
    elif callable(scoring):
        scoring = {"score": scoring}
    if isinstance(scoring, list | tuple | set):
        if not all(isinstance(name, str) for name in scoring):
            raise TypeError(
                "A list passed as scoring may only hold names. Use a dict for "
                "callables."
            )
        scoring = {name: name for name in scoring}
    if not isinstance(scoring, Mapping):
        raise TypeError(
            f"scoring must be a name, a callable, a list or a dict; got {scoring!r}."
        )
    for scorer in scoring.values():
        get_scorer(scorer)
    return dict(scoring)


def _wants_weights(scorer: Any) -> bool | str | None:
    """The scorer's routing request for ``sample_weight``; None if it is unset."""
    return get_routing_for_object(get_scorer(scorer)).score.requests.get(
        "sample_weight"
    )


def apply_scorers(
    scorers: Mapping[str, Any], model: Any, X: Any, y: Any, weight: ArrayLike | None
) -> dict[str, float]:
    """Each scorer's value, weighted unless it has declined the weights."""
    values = {}
    for key, scoring in scorers.items():
        is_weighted = weight is not None and not declines_weights(get_scorer(scoring))
        weights = check_weights(weight, n_rows(X)) if is_weighted else None
        value = score_on_all_classes(scoring, model, X, y, weights)
        if value is None:
            options = {"sample_weight": weight} if is_weighted else {}
            value = get_scorer(scoring)(model, X, y, **options)
        values[key] = value
    return values


def _default_measure(table: Predictions, params: Mapping[str, Any]) -> Measure:
    """Resolve ``measure="auto"``: I_E, if it is defined for these members."""
    if table.task == "regression" and params.get("delta") is None:
        return MEASURES["residual_correlation"]
    return MEASURES["I_E" if table.asked is None else "correlation"]


class DiversityScorer(Versioned):
    """The scorer that :func:`make_diversity_scorer` returns."""

    def __init__(self, measure: Any, scoring: Any, params: dict[str, Any]) -> None:
        self._is_auto = isinstance(measure, str) and measure == "auto"
        named = "I_E" if self._is_auto else measure
        self._measures = check_measures(named, params, "measure")
        self._scorers = named_scorers(scoring)
        self._params = params
        self._returns_dict = scoring is not None or not isinstance(
            measure, str | Measure
        )
        self._weight_request: bool | str | None = None
        self._group_request: bool | str | None = False
        self._gives_size = scoring is not None
        if clash := set(self._scorers) & {"n_members", *map(_key, self._measures)}:
            raise ValueError(f"scoring repeats the key {clash.pop()!r}; rename it.")
        # A delta below 1 is checked when scoring, because outputs in [0, 1] have a
        # default max_error.
        if np.isscalar(params.get("delta")) and params["delta"] >= 1:
            self._require_fixed_edges(params)

    def _require_fixed_edges(self, params: Mapping[str, Any]) -> None:
        if any(m.input == "binned_errors" for m in self._measures):
            n_bins = params.get("n_bins") or 2
            require_fixed_edges(params.get("delta"), n_bins, params.get("max_error"))

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float | dict[str, float]:
        weight = None if self._weight_request is False else sample_weight
        tables = {
            response: member_outputs(estimator, X, y, response=response)
            .table.grouped(groups)
            .weighted(weight)
            for response in dict.fromkeys(map(response_for, self._measures))
        }
        asked = evaluations(tables, self._params)
        if "predict" in asked:
            self._require_fixed_edges(asked["predict"].params)
        measures = self._measures
        if self._is_auto:
            measures = [_default_measure(tables["predict"], self._params)]
        values = {
            _key(m): asked[response_for(m)].score(m)
            * (1 if m.greater_is_diverse else -1)
            for m in measures
        }
        if not self._returns_dict:
            return values.popitem()[1]
        if self._gives_size:
            values["n_members"] = len(tables.popitem()[1].names)
        return apply_scorers(self._scorers, estimator, X, y, sample_weight) | values

    def set_score_request(
        self, *, sample_weight: Any = UNCHANGED, groups: Any = UNCHANGED
    ) -> "DiversityScorer":
        """Request metadata for the scorer. Metadata routing must be enabled.

        Parameters
        ----------
        sample_weight : bool, str or None, default=UNCHANGED
            True to request sample weights, False to decline them, a str to request them
            under that alias, or None to raise an error if they are passed.
        groups : bool, str or None, default=UNCHANGED
            The same choice for group labels.

        Returns
        -------
        self : DiversityScorer
            The updated scorer.
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        weights = self._weight_request if sample_weight == UNCHANGED else sample_weight
        groups = self._group_request if groups == UNCHANGED else groups
        _request(weights, groups)
        self._weight_request, self._group_request = weights, groups
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Get the metadata that the scorer requests.

        Returns
        -------
        routing : MetadataRequest
            The requests for ``sample_weight`` and ``groups``.
        """
        inner = filter(None, map(_wants_weights, self._scorers.values()))
        return _request(
            self._weight_request or next(inner, self._weight_request),
            self._group_request,
        )

    def _accept_sample_weight(self) -> bool:
        # scikit-learn's searches call this on every scorer in a dict.
        return True

    def __repr__(self) -> str:
        names = ["auto"] if self._is_auto else [m.name for m in self._measures]
        parts = [repr(names if len(names) > 1 else names[0])]
        parts += [f"scoring={list(self._scorers)}"] if self._scorers else []
        parts += [f"{key}={value!r}" for key, value in self._params.items()]
        return f"make_diversity_scorer({', '.join(parts)})"


def _key(measure: Measure) -> str:
    return measure.name if measure.greater_is_diverse else f"neg_{measure.name}"


def _request(weights: bool | str | None, groups: bool | str | None) -> MetadataRequest:
    request = MetadataRequest(owner="make_diversity_scorer")
    request.score.add_request(param="sample_weight", alias=weights)
    request.score.add_request(param="groups", alias=groups)
    return request


def make_diversity_scorer(
    measure: str | Measure | Sequence[str | Measure] = "auto",
    *,
    scoring: Any = None,
    random_state: Any = None,
    **params: Any,
) -> DiversityScorer:
    """Make a scikit-learn scorer that measures the diversity of an ensemble.

    The scorer can be passed as ``scoring`` to cross-validation or to a search. Greater
    values always mean more diversity, so measures of dependence are negated, as
    scikit-learn negates losses. Do not tune on diversity alone, because it favours
    members that guess at random.

    Read more in the :doc:`User Guide </guide/tuning>`.

    Parameters
    ----------
    measure : str, Measure, or list of them, default="auto"
        The measure or measures to compute. "auto" is "I_E", with two exceptions:
        "residual_correlation" for regressors without ``delta``, and "correlation" if
        members skip samples, as in a one-vs-one model.

        With one measure the scorer returns a float, so it can be an entry in a dict of
        scorers. With a list it must be the whole ``scoring`` argument. It then gets the
        members' predictions once and returns a dict, in which negated measures have
        keys like "neg_I_E".
    scoring : str, callable, list or dict, default=None
        Ordinary scores, such as "accuracy", to compute as well. If given, the scorer
        returns a dict that also has the key "n_members".
    random_state : int, RandomState instance or None, default=None
        Controls the folds on which I_E, I_SE and I_O are estimated. If None, the folds
        are the same in every call.
    **params : dict
        Parameters of the measures, as in :func:`.diversity_score`. For outputs in [0,
        1] with targets of 0 or 1, the defaults are ``delta=0.5`` and ``max_error=1``.
        For other outputs, more than two bins require ``max_error``, so that all folds
        use the same bin edges.

    Returns
    -------
    scorer : callable
        A picklable scorer with the signature ``scorer(estimator, X, y,
        sample_weight=None, groups=None)``. With metadata routing, request the last two
        arguments with ``scorer.set_score_request``. The weights also reach the scorers
        that you passed as `scoring`, except one set to ``sample_weight=False``.

    See Also
    --------
    refit_most_diverse : Use diversity to break near ties in a search.
    compare_models : Compare several models, with significance tests.
    skdiversity.metrics.list_measures : List the built-in measures.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sklearn.model_selection import cross_validate
    >>> from skdiversity import make_diversity_scorer
    >>> X, y = load_digits(return_X_y=True)
    >>> scorer = make_diversity_scorer(["I_E", "disagreement"], scoring="accuracy")
    >>> forest = RandomForestClassifier(10, random_state=0)
    >>> results = cross_validate(forest, X, y, scoring=scorer)
    >>> [key for key in results if key.startswith("test")]
    ['test_accuracy', 'test_neg_I_E', 'test_disagreement', 'test_n_members']
    """
    seed = {} if random_state is None else {"random_state": random_state}
    return DiversityScorer(measure, scoring, params | seed)
