import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from skdiversity.datasets import make_d5


def test_five_balanced_classes_that_no_line_separates():
    X, y = make_d5(random_state=0)
    assert X.shape == (60000, 3)
    assert np.bincount(y).tolist() == [12000] * 5
    assert LogisticRegression().fit(X, y).score(X, y) < 0.4
    neighbours = KNeighborsClassifier(60).fit(X[5000:], y[5000:])
    assert 0.1 < 1 - neighbours.score(X[:5000], y[:5000]) < 0.13
