"""
Speciated evolution
===================

Networks grow alike as they learn. Sharing the fitness among similar ones keeps them
somewhat further apart.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer

from skdiversity import SpeciatedEnsembleClassifier

X, y = load_breast_cancer(return_X_y=True)
figure, ax = plt.subplots(layout="constrained")
for label, radius, style in (("sharing", "auto", "-"), ("no sharing", 0, "--")):
    models = [
        SpeciatedEnsembleClassifier(
            sharing_radius=radius, n_epochs=3, random_state=seed
        ).fit(X[::2], y[::2])
        for seed in range(8)
    ]
    print(
        f"{label}: accuracy {np.mean([m.score(X[1::2], y[1::2]) for m in models]):.3f}"
    )
    diversity = np.mean([model.history_["diversity"] for model in models], axis=0)
    ax.semilogy(diversity, style, label=label)
ax.set(xlabel="generation", ylabel="mean symmetric KL between networks")
legend = ax.legend()
