"""
Tune with diversity beside accuracy
===================================

Fewer features at each split make a forest's trees less dependent, and each one worse.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from skdiversity import make_diversity_scorer
from skdiversity.model_selection import refit_most_diverse

features = [1, 2, 4, 8, 16, 32, 64]
search = GridSearchCV(
    RandomForestClassifier(30, random_state=0),
    {"max_features": features},
    scoring=make_diversity_scorer("I_E", scoring="accuracy"),
    refit=refit_most_diverse("accuracy", "neg_I_E"),
    cv=3,
).fit(*load_digits(return_X_y=True))
print(search.best_params_)

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
left.semilogx(features, search.cv_results_["mean_test_accuracy"], "o-", base=2)
right.semilogx(features, -search.cv_results_["mean_test_neg_I_E"], "o-", base=2)
left.set(xlabel="max_features", ylabel="accuracy")
right.set(xlabel="max_features", ylabel="I_E (nats)")
plt.show()
