"""
One answer from a panel of judges
=================================

Three of these six judges are versions of one model, and share its mistakes. Without
labels their agreement passes for accuracy. A hundred labels show whom to trust, and the
combiner's confidence then picks the items that need a second look.
"""

import matplotlib.pyplot as plt
import numpy as np

from skdiversity import AnswerLog, PanelCombiner

rng = np.random.default_rng(0)
judges = np.array(["big-1", "big-2", "big-3", "mid", "other", "small"])
margin = rng.normal(size=(3000, 1))
noise = rng.normal(size=(3000, 6)) * [0.2, 0.2, 0.2, 0.8, 0.6, 1.6]
noise[:, :3] += rng.normal(0, 1.6, size=(3000, 1))
truth = np.where(margin[:, 0] > 0, "B", "A")
replies = np.where(margin + noise > 0, "B", "A")

# %%
# The log has a row for each answer. Each judge saw nine items in ten.

item, judge = np.nonzero(rng.random(replies.shape) < 0.9)
log = AnswerLog(item, judges[judge], replies[item, judge])
labels = {i: truth[i] for i in log.items[:100]}
panels = {
    "vote": PanelCombiner(strategy="average").fit(log, labels),
    "100 labels": PanelCombiner().fit(log, labels),
}

# %%
# Answer the surest items first, and see how accurate those answers are.

figure, ax = plt.subplots(layout="constrained")
for name, panel in panels.items():
    is_right = (panel.predict(log) == truth[log.items])[100:]
    surest_first = np.argsort(-panel.confidence(log)[100:], kind="stable")
    count = np.arange(1, len(is_right) + 1)
    accuracy = np.cumsum(is_right[surest_first]) / count
    ax.plot(count[200:] / len(count), accuracy[200:], label=name)
    print(f"{name}: {is_right.mean():.1%} right")
ax.set(xlabel="Share of the items that are answered", ylabel="Accuracy on those")
legend = ax.legend()
