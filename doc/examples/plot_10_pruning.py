"""
Prune near copies, and combine with BKS
=======================================

A pool that came out of a search holds near copies, which outvote the other members.
"""

from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from skdiversity import BKSClassifier, PrunedEnsembleClassifier
from skdiversity.inspection import PairwiseDiversityDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(
    X / 16, y, test_size=0.5, random_state=0
)
pool = [
    *((f"bayes {s}", GaussianNB(var_smoothing=s)) for s in (0.001, 0.002, 0.005, 0.01)),
    *((f"lda {s}", LinearDiscriminantAnalysis("lsqr", s)) for s in (0.05, 0.1, 0.2)),
    *((f"neighbours {k}", KNeighborsClassifier(k)) for k in (3, 5)),
    ("svc", SVC()),
]
vote = VotingClassifier(pool).fit(X_train, y_train)
display = PairwiseDiversityDisplay.from_estimator(
    vote, X_test, y_test, normalize="entropy"
)

# %%
pruned = PrunedEnsembleClassifier(pool, n_members=3, random_state=0).fit(
    X_train, y_train
)
bks = BKSClassifier(pool).fit(X_train, y_train)
print("kept:", list(pruned.named_estimators_))
for name, model in {"vote": vote, "pruned": pruned, "BKS": bks}.items():
    print(f"{name:8}{model.score(X_test, y_test):.3f}")
