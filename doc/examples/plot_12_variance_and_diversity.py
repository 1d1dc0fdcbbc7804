"""
Why diversity is a trade
========================

A forest's error is its trees' bias plus their variance, less their diversity. Fewer
features at each split make the trees more diverse, but raise their variance too. The
error is least in between, and not where the diversity is greatest.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from skdiversity.model_selection import bias_variance_diversity

X, y = load_digits(return_X_y=True)
sizes = [1, 2, 4, 8, 16, 32, 64]
results = [
    bias_variance_diversity(
        RandomForestClassifier(20, max_features=size), X, y, n_rounds=6, random_state=0
    )
    for size in sizes
]

figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
colours = iter(["C0", "C1", "C2", "C3"])
for ax, names in zip(axes, [("variance", "diversity"), ("loss", "bias")]):
    for name in names:
        values = [getattr(result, name) for result in results]
        ax.plot(sizes, values, "o-", color=next(colours), label=name)
    ax.set(xscale="log", xlabel="max_features", ylabel="error rate", ylim=0)
    ax.set_xticks(sizes, sizes)
    ax.minorticks_off()
    ax.legend(loc="lower left")
figure.suptitle("loss = bias + variance - diversity")
plt.show()
