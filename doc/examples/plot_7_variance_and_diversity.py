"""
Why diversity is a trade
========================

A forest's loss is its trees' bias plus their variance, less their diversity. Fewer
features at each split make the trees more diverse, and also worse.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

from skdiversity.model_selection import bias_variance_diversity

X, y = make_friedman1(400, n_features=10, noise=1, random_state=0)
sizes = [1, 2, 3, 5, 7, 10]
results = [
    bias_variance_diversity(
        RandomForestRegressor(30, max_features=size), X, y, n_rounds=10, random_state=0
    )
    for size in sizes
]
terms = {
    name: np.array([getattr(result, name) for result in results])
    for name in ("loss", "bias", "variance", "diversity")
}

_, ax = plt.subplots(layout="constrained")
for name, values in terms.items():
    ax.plot(sizes, values, "o-", label=name, lw=3 if name == "loss" else 1.5)
ax.set(xlabel="max_features", ylabel="squared error", ylim=0)
ax.set_title("loss = bias + variance - diversity")
ax.legend()
plt.show()
