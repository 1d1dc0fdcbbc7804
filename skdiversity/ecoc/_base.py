"""What the three ECOC classifiers share: the code, decoding, and their members."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.samples import Samples
from .._losses.replay import RESPONSES
from .._utils.fitting import MAX_SEED, check_input_features
from .._utils.persistence import Versioned
from .._utils.validation import Array, check_choice
from ..members import MemberOutputs
from ..members._combining_rules import Decoding
from ..members._libraries.many_outputs import coded_outputs
from ..members._outputs import with_prediction
from ._codes import make_code
from ._coupling import couple, has_every_pair
from ._held_out_bits import held_out_bits
from ._learned_decoder import LearnedDecoder, fit_decoder

# No single dichotomizer may rule a class out, however sure it is.
FLOOR = 1e-6

#: How well outputs in [0, 1] fit a bit of 1; a bit of 0 gets the same of 1 - output.
DECODERS: dict[str, Callable[[Array], Array]] = {
    "likelihood": lambda p: np.log(np.maximum(p, FLOOR)),
    "hamming": lambda p: (np.sign(p - 0.5) - 1) / 2,
    "l1": lambda p: p - 1,
    "euclidean": lambda p: -((1 - p) ** 2),
}


class BaseECOC(ClassifierMixin, TransformerMixin, Versioned, BaseEstimator):
    """Subclasses fit the dichotomizers, and give their outputs in `_outputs`."""

    code: Any
    n_bits: int | None
    decoder: str
    classes_: Array
    code_book_: Array
    #: What "auto" stands for since the last fit; None if that had another decoder.
    _auto: LearnedDecoder | str | None

    def _make_code(self, n_classes: int, rng: np.random.RandomState) -> Array:
        check_choice("decoder", self.decoder, ("auto", *DECODERS))
        self._auto = "likelihood" if self.decoder == "auto" else None
        return make_code(n_classes, self.code, n_bits=self.n_bits, random_state=rng)

    def _learn_decoder(
        self,
        samples: Samples,
        rng: np.random.RandomState,
        class_weight: Array | None,
    ) -> None:
        """Fit the "auto" decoder, after the dichotomizers, if there is enough to learn.

        The y of `samples` holds class indices. `class_weight` has the learner's weight
        for each class. With None they are not known, so only the temperatures are
        fitted, and no label changes.
        """
        if self.decoder != "auto" or len(self.classes_) == 2:
            return
        model = clone(self).set_params(
            code=self.code_book_,
            n_bits=None,
            decoder="likelihood",
            random_state=rng.randint(MAX_SEED),
        )
        indices, weight = samples.y, samples.weight
        units = np.arange(len(samples)) if samples.units is None else samples.units
        found = held_out_bits(model, samples, self.classes_, rng)
        if found is None:
            return
        rows, outputs = found
        weight = np.ones(len(rows)) if weight is None else weight[rows]
        if class_weight is not None:
            weight = weight * class_weight[indices[rows]]
        self._auto = fit_decoder(
            self._log_likelihood_gaps(outputs),
            outputs,
            indices[rows],
            weight,
            rng.permutation(units.max() + 1)[units[rows]],
            with_map=class_weight is not None,
        )

    def _chosen_decoder(self) -> LearnedDecoder | str:
        """The learned decoder, or the name of a fixed one."""
        check_choice("decoder", self.decoder, ("auto", *DECODERS))
        if self.decoder != "auto":
            return self.decoder
        if self._auto is None:
            raise ValueError(
                'decoder="auto" is learned in fit, and this model was fitted with '
                "another decoder. Fit it again."
            )
        return self._auto

    def _outputs(self, X: Any) -> Array:
        raise NotImplementedError

    def _align_with_predict(self, X: Any, outputs: Array) -> Array:
        """The outputs, each on the side of 0.5 that its dichotomizer predicts."""
        return outputs

    def _decoding(self, outputs: Array) -> Decoding:
        """The fixed decoder's rule; for the learned one, that of "likelihood"."""
        decoder = self._chosen_decoder()
        fit = DECODERS[decoder if isinstance(decoder, str) else "likelihood"]
        # Counted from an undecided output, which is what a missing one is worth.
        if_one, if_zero = (fit(p) - fit(np.array(0.5)) for p in (outputs, 1 - outputs))
        return Decoding(if_one, if_zero, self.code_book_, self.classes_)

    def _uses_pairwise_coupling(self) -> bool:
        return self.decoder in ("auto", "likelihood") and has_every_pair(
            self.code_book_
        )

    def _fixed_proba(self, outputs: Array) -> Array:
        if self._uses_pairwise_coupling():
            return couple(np.clip(outputs, FLOOR, 1 - FLOOR), self.code_book_)
        rule = self._decoding(outputs)
        return rule.proba(rule.total(np.arange(outputs.shape[1])))

    def _log_likelihood_gaps(self, outputs: Array) -> Array:
        """Each class's log-likelihood less the best one's, as a mean over the bits."""
        if self._uses_pairwise_coupling():
            logs = np.log(self._fixed_proba(outputs))
            return logs - logs.max(axis=1, keepdims=True)
        rule, n_bits = self._decoding(outputs), outputs.shape[1]
        return rule.gaps(rule.total(np.arange(n_bits))) * (2 / n_bits)

    def _proba(self, outputs: Array) -> Array:
        decoder = self._chosen_decoder()
        if isinstance(decoder, str):
            return self._fixed_proba(outputs)
        return decoder.predict_proba(self._log_likelihood_gaps(outputs), outputs)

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
        """The probability of each class, as the decoder gives it.

        A fixed decoder gives the softmax of each codeword's log-likelihood, or of its
        negated distance. With the "ovo" code, "likelihood" gives instead the
        probabilities whose ratios best fit the pairs' outputs.
        """
        check_is_fitted(self, "code_book_")
        return self._proba(self._outputs(X))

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
        p = values = self._outputs(X)
        if response == "decision_function":
            values = logit(np.clip(p, FLOOR, 1 - FLOOR))
        elif response != "predict_proba":
            values = self._align_with_predict(X, p)
        names, rule = list(self.get_feature_names_out()), self._decoding(p)
        outputs = coded_outputs(
            values, y, self.code_book_, self.classes_, names, response, rule
        )
        decoder = self._chosen_decoder()
        changes_labels = not isinstance(decoder, str) and decoder.changes_labels
        if not (self._uses_pairwise_coupling() or changes_labels):
            return outputs
        # Such a decoder needs every bit, so the rule only stands in for fewer members.
        return with_prediction(outputs, self.classes_[self._proba(p).argmax(axis=1)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
