"""Features of a text column: a ridge regression's scores, and the main topics."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from ..._utils.arrays import spread_rows
from ..._utils.splitting import Splits
from ..._utils.validation import Array

#: Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
#: Accents and the vowel signs of Indic scripts, which Python does not count as letters.
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\S")
#: Character n-grams are added for texts of at most `_FEW_TOKENS` tokens, and for tokens
#: of at least `_LONG_TOKEN` letters.
_FEW_TOKENS, _LONG_TOKEN = 8, 12
_MAX_TERMS, _ROWS_FOR_TERMS, _N_TOPICS = 50_000, 20_000, 10
_PENALTY = 1.0


def terms_of(text: str) -> list[str]:
    """The tokens, their bigrams, and 4-grams within short texts and long words."""
    tokens = _TOKEN.findall(text)
    terms = [*tokens, *map(" ".join, pairwise(tokens))]
    shortest = 3 if len(tokens) <= _FEW_TOKENS else _LONG_TOKEN
    for token in tokens:
        if len(token) >= shortest:
            ends = f"<{token}>"
            terms += [f"#{ends[i : i + 4]}" for i in range(len(ends) - 3)]
    return terms


@dataclass(frozen=True)
class TextFeatures:
    """A linear map from a text's TF-IDF to a ridge regression's scores and topics."""

    vectorizer: TfidfVectorizer
    weights: Array
    offsets: Array

    @classmethod
    def fit(
        cls, texts: list[str], codes: Array, targets: Array, splits: Splits
    ) -> "tuple[TextFeatures, Array] | None":
        """Return the fitted map, and the training features with out-of-fold scores.

        `codes` has each row's position among the distinct `texts`. The result is None
        if no term recurs.
        """
        vectorizer = TfidfVectorizer(
            analyzer=terms_of, min_df=2, max_features=_MAX_TERMS, sublinear_tf=True
        )
        some = spread_rows(len(texts), _ROWS_FOR_TERMS)
        try:
            matrix = vectorizer.fit_transform([texts[i] for i in some])
        except ValueError:
            return None
        if len(some) < len(texts):
            matrix = vectorizer.transform(texts)
        vars(vectorizer).pop("stop_words_", None)  # old versions keep every rare term
        topics = _topics(matrix[some] if len(some) < len(texts) else matrix)
        matrix = matrix[codes]
        scores, ridge = (
            np.zeros(targets.shape),
            Ridge(_PENALTY, solver="sparse_cg", tol=1e-3),
        )
        for train, test in splits:
            fitted = ridge.fit(matrix[train], targets[train])
            scores[test] = fitted.predict(matrix[test]).reshape(len(test), -1)
        ridge.fit(matrix, targets)
        coordinates = matrix @ topics
        scale = 2 * coordinates.std(axis=0).mean() if topics.size else 1.0
        topics, coordinates = topics / (scale or 1), coordinates / (scale or 1)
        centre = coordinates.mean(axis=0)
        weights = np.column_stack([2 * np.atleast_2d(ridge.coef_).T, topics])
        mapping = cls(
            vectorizer, weights, np.r_[2 * np.ravel(ridge.intercept_), -centre]
        )
        return mapping, np.column_stack([2 * scores, coordinates - centre])

    def transform(self, texts: list[str], codes: Array) -> Array:
        return (self.vectorizer.transform(texts) @ self.weights + self.offsets)[codes]


def _topics(matrix: Array) -> Array:
    """The leading directions of a TF-IDF matrix, of shape (terms, topics)."""
    size = min(_N_TOPICS, min(matrix.shape) - 1)
    if size < 1:
        return np.zeros((matrix.shape[1], 0))
    with np.errstate(invalid="ignore", divide="ignore"):  # of its explained variance
        return TruncatedSVD(size, n_iter=3, random_state=0).fit(matrix).components_.T
