"""Whether a model, fitted or not, is a classifier."""

from typing import Any

from sklearn.base import ClassifierMixin, is_classifier, is_regressor
from sklearn.pipeline import Pipeline


def classifies(model: Any) -> bool:
    """Also for mlxtend's classifiers, whose order of bases hides their tags."""
    if isinstance(model, ClassifierMixin) or is_classifier(model):
        return True
    inner = (
        model[-1] if isinstance(model, Pipeline) else getattr(model, "estimator", None)
    )
    has_tags = hasattr(inner, "__sklearn_tags__")
    return has_tags and not is_regressor(model) and classifies(inner)
