"""
Blend the candidates of a search
================================

The best blend is not made of the best candidates alone: a weaker one can earn its
place by erring on other samples.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import loguniform, randint
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import train_test_split

from skdiversity import BlendedSearchCV

X, y = make_friedman1(1000, noise=1, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
search = BlendedSearchCV(
    GradientBoostingRegressor(n_estimators=40, max_features=3, random_state=0),
    {"max_depth": randint(2, 7), "learning_rate": loguniform(0.1, 0.7)},
    n_iter=12,
    cv=3,
    random_state=0,
).fit(X_train, y_train)
print(f"Test R^2 of the best one: {search.best_estimator_.score(X_test, y_test):.3f}")
print(f"Test R^2 of the blend:    {search.score(X_test, y_test):.3f}")

scores, ranks = (search.cv_results_[f"{k}_test_score"] for k in ("mean", "rank"))
figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
for rows, label in (search.support_, "in the blend"), (~search.support_, "left out"):
    ax.plot(ranks[rows], scores[rows], "o", label=label)
ax.axhline(search.blend_score_, color="black", linestyle="--", label="the blend")
ax.set(xlabel="candidate, by rank", ylabel="cross-validated $R^2$")
ax.set_xticks(np.unique(ranks))
ax.legend()
plt.show()
