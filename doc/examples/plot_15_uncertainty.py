"""
Find samples unlike the training data
=====================================

A forest learns the digits 0 to 7. Its trees contradict each other most on the eights
and nines, which it has never seen.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skdiversity import member_outputs
from skdiversity.metrics import diversity_samples

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
forest = RandomForestClassifier(random_state=0).fit(X[y < 8], y[y < 8])
proba = member_outputs(forest, X_test, response="predict_proba").y_pred
doubt, is_new = diversity_samples(proba), y_test >= 8

confidence = forest.predict_proba(X_test).max(axis=1)
print(f"AUROC of the mutual information: {roc_auc_score(is_new, doubt):.3f}")
print(f"AUROC of low confidence: {roc_auc_score(is_new, -confidence):.3f}")

# %%
_, ax = plt.subplots(layout="constrained")
ax.hist([doubt[~is_new], doubt[is_new]], 20, label=["digits 0 to 7", "digits 8 and 9"])
ax.set(xlabel="mutual information (nats)", ylabel="test samples")
ax.legend()
plt.show()
