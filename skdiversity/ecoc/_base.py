"""The base class of the three ECOC classifiers: the code, decoding and outputs."""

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

# Outputs are clipped to this, so that no single binary classifier can rule a class out.
FLOOR = 1e-6

#: For each fixed decoder, how well an output p in [0, 1] matches a bit of 1. The match
#: with a bit of 0 is the same function of 1 - p.
DECODERS: dict[str, Callable[[Array], Array]] = {
    "likelihood": lambda p: np.log(np.maximum(p, FLOOR)),
    "hamming": lambda p: (np.sign(p - 0.5) - 1) / 2,
    "l1": lambda p: p - 1,
    "euclidean": lambda p: -((1 - p) ** 2),
}


class BaseECOC(ClassifierMixin, TransformerMixin, Versioned, BaseEstimator):
    """Base class of the ECOC classifiers.

    A subclass fits one dichotomizer (binary classifier) for each column of the code,
    and returns their outputs from `_outputs`.
    """

    code: Any
    n_bits: int | None
    decoder: str
    classes_: Array
    code_book_: Array
    #: The decoder that fit chose for "auto"; None if it was fitted with another one.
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
        """Fit the "auto" decoder on held-out outputs, if there are enough samples.

        Call it after the dichotomizers are fitted. The y of `samples` holds class
        indices. `class_weight` is the base estimator's weight for each class. None
        means that these are unknown; then only the temperatures are fitted, which
        changes no label.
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
                'decoder="auto" is learned during fit, but this model was fitted with '
                "another decoder. Fit it again, or choose a fixed decoder."
            )
        return self._auto

    def _outputs(self, X: Any) -> Array:
        raise NotImplementedError

    def _align_with_predict(self, X: Any, outputs: Array) -> Array:
        """Move each output to the side of 0.5 that its dichotomizer predicts."""
        return outputs

    def _decoding(self, outputs: Array) -> Decoding:
        """The fixed decoding rule. The learned decoder builds on "likelihood"."""
        decoder = self._chosen_decoder()
        fit = DECODERS[decoder if isinstance(decoder, str) else "likelihood"]
        # Scores are relative to an output of 0.5, so a missing output adds nothing.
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
        """Each class's log-likelihood minus the best class's, averaged over bits."""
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
        """Compute the output of the binary classifier for each bit.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        outputs : ndarray of shape (n_samples, n_bits)
            Values in [0, 1]. A high value favours the classes that have +1 in that
            column of `code_book_`.
        """
        check_is_fitted(self, "code_book_")
        return self._outputs(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Get the names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the feature names seen during `fit`.

        Returns
        -------
        feature_names_out : ndarray of str of shape (n_bits,)
            The names ``bit_0``, ``bit_1`` and so on.
        """
        check_is_fitted(self, "code_book_")
        check_input_features(self, input_features)
        return np.array([f"bit_{i}" for i in range(self.code_book_.shape[1])], object)

    def predict_proba(self, X: Any) -> Array:
        """Predict class probabilities by decoding the predicted bits.

        The learned decoder gives calibrated probabilities. A fixed decoder gives the
        softmax of each codeword's log-likelihood, or of its negated distance. With the
        "ovo" code, "likelihood" instead uses pairwise coupling: it finds the
        probabilities whose ratios best fit the outputs for the pairs of classes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        check_is_fitted(self, "code_book_")
        return self._proba(self._outputs(X))

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each sample.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get each binary classifier's output, and the bit that it should predict.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.
        y : array-like of shape (n_samples,), default=None
            The true class labels, which determine the target bits.
        response : str, default="predict"
            "predict_proba" gives the outputs of `transform`, and "decision_function"
            their log odds. "predict" gives those outputs too, each moved to the side of
            0.5 that its classifier predicts.

        Returns
        -------
        outputs : MemberOutputs
            The members' outputs, with the true targets. Its ``y_true`` and ``y_pred``
            can be passed to the functions of :mod:`skdiversity.metrics`; see
            :func:`.member_outputs`.
        """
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
        # This decoder needs every bit, so store its own prediction. The fixed rule is
        # then used only for subsets of the members.
        return with_prediction(outputs, self.classes_[self._proba(p).argmax(axis=1)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
