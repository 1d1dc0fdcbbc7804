"""
The kappa-error diagram
=======================

Each point is a pair of trees. Randomness buys diversity at the price of accuracy.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier

from skdiversity.inspection import KappaErrorDisplay

X, y = load_digits(return_X_y=True)
figure, ax = plt.subplots(layout="constrained")
for name, model in {
    "bagging": BaggingClassifier(n_estimators=40),
    "random forest": RandomForestClassifier(40),
    "forest, 1 feature": RandomForestClassifier(40, max_features=1),
}.items():
    model.set_params(random_state=0).fit(X[::2], y[::2])
    KappaErrorDisplay.from_estimator(model, X[1::2], y[1::2], name=name, ax=ax)
