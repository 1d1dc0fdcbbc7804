import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_diabetes, load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def digits():
    """X_train, X_test, y_train, y_test."""
    X, y = load_digits(return_X_y=True)
    return train_test_split(X / 16, y, test_size=1000, stratify=y, random_state=0)


@pytest.fixture(scope="session")
def wine():
    """Four features, so that models err, and string labels of unequal length."""
    X, y = load_wine(return_X_y=True)
    y = np.array(["rosé", "a long red one", "w"])[y]
    return train_test_split(scale(X[:, 1:5]), y, test_size=0.5, random_state=0)


@pytest.fixture(scope="session")
def diabetes():
    return train_test_split(*load_diabetes(return_X_y=True), random_state=0)


@pytest.fixture
def members():
    return [
        ("lda", LinearDiscriminantAnalysis()),
        ("tree", DecisionTreeClassifier(max_depth=6, random_state=0)),
        ("bayes", GaussianNB()),
        ("knn", KNeighborsClassifier()),
    ]
