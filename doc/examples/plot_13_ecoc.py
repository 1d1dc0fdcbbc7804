"""
One network or many? A comparison with tests
============================================

The outputs of one network share their hidden layer, and so their errors.
"""

from sklearn.datasets import load_digits

from skdiversity import ECOCMonolithicClassifier, ECOCParallelClassifier, compare_models
from skdiversity.inspection import ComparisonDisplay, PairwiseDiversityDisplay

X, y = load_digits(return_X_y=True)
shared = {"n_bits": 15, "hidden_units": 20, "tol": 1e-3, "random_state": 0}
models = {
    "monolithic": ECOCMonolithicClassifier(**shared),
    "parallel": ECOCParallelClassifier(**shared),
}
comparison = compare_models(models, X, y, cv=5, random_state=0)
comparison  # noqa: B018

# %%
display = ComparisonDisplay(comparison).plot()

# %%
# Red pairs of bits are more dependent in the monolithic machine.

monolithic, parallel = (model.fit(X[::2], y[::2]) for model in models.values())
display = PairwiseDiversityDisplay.from_estimator(
    monolithic, X[1::2], y[1::2], baseline=parallel
)
