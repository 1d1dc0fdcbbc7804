"""
The plug-in and the default estimate
====================================

With many members, the published plug-in estimate of I_E grows whatever the dependence.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import SaturationWarning, mutual_information_error

warnings.simplefilter("ignore", SaturationWarning)
sizes = [5, 10, 20, 40, 70, 100]
figure, axes = plt.subplots(1, 2, figsize=(8, 3.5), sharey=True, layout="constrained")
for ax, structure in zip(axes, ["independent", "difficulty"]):
    rows = []
    for size in sizes:
        *data, truth = make_dependent_errors(
            1000, size, structure=structure, random_state=0
        )
        plugin = mutual_information_error(*data, method="plugin")
        rows.append([truth, plugin, mutual_information_error(*data)])
    truth, plugin, default = np.transpose(rows)
    ax.plot(sizes, truth, "k-", label="truth")
    ax.plot(sizes, plugin, "s--", label="plug-in")
    ax.plot(sizes, default, "o", label="default")
    ax.set(title=structure, xlabel="members")
axes[0].set_ylabel("I_E (nats)")
legend = axes[0].legend()
