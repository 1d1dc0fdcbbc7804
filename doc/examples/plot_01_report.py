"""
Why is my vote not better?
==========================

One call says whether the vote helps, which member holds it back, and what would do
better.
"""

from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from skdiversity import diversity_report

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(
    X / 16, y, test_size=0.6, random_state=0
)
members = [
    ("logistic", LogisticRegression()),
    ("neighbours", KNeighborsClassifier()),
    ("trees", ExtraTreesClassifier(random_state=0)),
    ("bayes", GaussianNB()),
]
vote = VotingClassifier(members, voting="soft").fit(X_train, y_train)
report = diversity_report(vote, X_test, y_test)
report  # noqa: B018

# %%
# Naive Bayes is the least dependent member, and still the one to drop: it is both
# weak and sure of itself.

figure = report.plot()
