"""
Ask only as many trees as a sample needs
========================================

Most samples are settled after a few trees. Early exit spends the others on the close
calls, and so changes far fewer labels than a smaller forest of the same cost.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from skdiversity import EarlyExitClassifier, member_outputs

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, _ = train_test_split(X, y, test_size=0.5, random_state=0)
forest = RandomForestClassifier(200, random_state=0).fit(X_train, y_train)
whole = forest.predict(X_test)

early = []
for tolerance in 0.3, 0.1, 0.01, 0.001:
    model = EarlyExitClassifier(
        FrozenEstimator(forest), tolerance=tolerance, random_state=0
    ).fit(X_train, y_train)
    differ = np.mean(model.predict(X_test) != whole)
    early.append((model.members_asked(X_test).mean(), 100 * differ))
    print(f"tolerance {tolerance}: {early[-1][0]:.0f} trees, {differ:.1%} differ")

# %%
trees = member_outputs(forest, X_test, response="predict_proba")
sizes = [5, 10, 20, 40, 80]
fixed = [100 * np.mean(trees.combine(range(size)) != whole) for size in sizes]

_, ax = plt.subplots(layout="constrained")
ax.plot(sizes, fixed, "o-", label="a smaller forest")
ax.plot(*zip(*early), "o-", label="early exit")
ax.set(xlabel="trees asked, on average", ylabel="labels that differ from all 200 (%)")
ax.legend()
plt.show()
