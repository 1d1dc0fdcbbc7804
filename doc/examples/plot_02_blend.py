"""
Blend models that err differently
=================================

The plain mean gives a poor model as much weight as a good one. A blend learns the
weights from out-of-fold predictions, and two members already give most of its gain.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from skdiversity import BlendedClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(
    X / 16, y, test_size=0.5, random_state=0
)
members = {
    "logistic": LogisticRegression(),
    "neighbours": KNeighborsClassifier(),
    "trees": ExtraTreesClassifier(50, random_state=0),
    "bayes": GaussianNB(),
}
models = {
    "plain mean": BlendedClassifier(members, strategy="average"),
    "best member": BlendedClassifier(members, strategy="best"),
    "blend of two": BlendedClassifier(members, max_members=2),
    "blend": BlendedClassifier(members),
}
losses = [
    log_loss(y_test, model.fit(X_train, y_train).predict_proba(X_test))
    for model in models.values()
]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
left.barh(list(models), losses)
left.set_xlabel("log loss on the test set")
right.barh(list(members), models["blend"].weights_)
right.set_xlabel("weight in the blend")
plt.show()
