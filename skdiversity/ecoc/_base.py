"""What the three ECOC classifiers share: the code, decoding, and their members."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import check_input_features
from .._validation import Array, check_choice
from ..members import MemberOutputs
from ..members._many_outputs import check_dichotomies, coded_outputs
from ..members._read import RESPONSES
from ..members._rules import Decoding
from ._codes import make_code

# No single dichotomizer may rule a class out, however sure it is.
_FLOOR = 1e-6

#: How well outputs in [0, 1] fit a bit of 1; a bit of 0 gets the same of 1 - output.
DECODERS: dict[str, Callable[[Array], Array]] = {
    "likelihood": lambda p: np.log(np.maximum(p, _FLOOR)),
    "hamming": lambda p: (np.sign(p - 0.5) - 1) / 2,
    "l1": lambda p: p - 1,
    "euclidean": lambda p: -((1 - p) ** 2),
}


class BaseECOC(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Subclasses fit the dichotomizers, and give their outputs in `_outputs`."""

    code: Any
    n_bits: int | None
    decoder: str
    classes_: Array
    code_book_: Array

    def _make_code(self, n_classes: int, rng: np.random.RandomState) -> Array:
        check_choice("decoder", self.decoder, DECODERS)
        return make_code(n_classes, self.code, n_bits=self.n_bits, random_state=rng)

    def _outputs(self, X: Any) -> Array:
        raise NotImplementedError

    def _decoding(self, outputs: Array) -> Decoding:
        check_choice("decoder", self.decoder, DECODERS)
        fit = DECODERS[self.decoder]
        return Decoding(
            fit(outputs), fit(1 - outputs), self.code_book_ > 0, self.classes_
        )

    def transform(self, X: Any) -> Array:
        """The dichotomizers' outputs in [0, 1], of shape (n_samples, n_bits)."""
        check_is_fitted(self, "code_book_")
        return self._outputs(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names ``bit_0``, ``bit_1`` and so on."""
        check_is_fitted(self, "code_book_")
        check_input_features(self, input_features)
        return np.array([f"bit_{i}" for i in range(self.code_book_.shape[1])], object)

    def predict_proba(self, X: Any) -> Array:
        """The softmax of each codeword's log-likelihood, or of its negated distance."""
        check_is_fitted(self, "code_book_")
        rule = self._decoding(self._outputs(X))
        return rule.proba(rule.total(np.arange(self.code_book_.shape[1])))

    def predict(self, X: Any) -> Array:
        """The class with the greatest `predict_proba`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Each dichotomizer's output and its bit; see :func:`.member_outputs`."""
        check_is_fitted(self, "code_book_")
        check_choice("response", response, RESPONSES)
        check_dichotomies(len(self.classes_), self)
        p = values = self._outputs(X)
        if response == "decision_function":
            values = logit(np.clip(p, _FLOOR, 1 - _FLOOR))
        names, bits = list(self.get_feature_names_out()), self.code_book_ > 0
        outputs = coded_outputs(values, y, bits, self.classes_, names, response)
        return outputs._with_rule(self._decoding(p), own=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
