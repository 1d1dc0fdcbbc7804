"""The demo: ``python -m skdiversity``."""

from typing import Any

from sklearn.datasets import load_digits
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from . import (
    ECOCMonolithicClassifier,
    ECOCParallelClassifier,
    compare_models,
    diversity_report,
    make_diversity_scorer,
)


def show_ensembles(X: Any, y: Any) -> None:
    """Print the accuracy and the dependence of four tree ensembles."""
    print("Four ensembles of 30 trees on digits, over 5 folds")
    print("I_E is the mutual information among the trees' errors: 0 is independent.\n")
    models = {
        "bagging": BaggingClassifier(n_estimators=30),
        "random forest": RandomForestClassifier(30),
        "forest, 1 feature": RandomForestClassifier(30, max_features=1),
        "extra trees": ExtraTreesClassifier(30),
    }
    scorer = make_diversity_scorer(["I_E", "I_SE", "correlation"], scoring="accuracy")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    print(f"{'':20}{'accuracy':>12}{'I_E':>12}{'I_SE':>12}{'correlation':>12}")
    for name, model in models.items():
        model.set_params(random_state=0)
        scores = cross_validate(model, X, y, cv=folds, scoring=scorer)
        means = [scores["test_accuracy"].mean()]
        means += [-scores[key].mean() for key in scores if key.startswith("test_neg_")]
        print(f"{name:20}" + "".join(f"{mean:12.3f}" for mean in means))


def show_ecoc(X: Any, y: Any) -> None:
    """Compare one network for all bits of a code with one network per bit."""
    print(
        "\n\nError-correcting codes: one shared network, or one for each of 15 bits?\n"
    )
    shared: dict[str, Any] = {"n_bits": 15, "hidden_units": 20, "tol": 1e-3}
    models = {
        "monolithic": ECOCMonolithicClassifier(**shared),
        "parallel": ECOCParallelClassifier(**shared),
    }
    comparison = compare_models(
        models, X, y, scoring=["accuracy", "neg_log_loss"], cv=5, random_state=0
    )
    print(comparison)


def show_report(X: Any, y: Any) -> None:
    """Diagnose a vote, follow the advice, and judge it on fresh samples."""
    print("\n\nWhy is this soft vote not better?\n")
    X_train, X, y_train, y = train_test_split(
        X / 16, y, train_size=1 / 3, stratify=y, random_state=0
    )
    X, X_fresh, y, y_fresh = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=0
    )
    members = [
        ("logistic", LogisticRegression(max_iter=1000)),
        ("neighbours", KNeighborsClassifier()),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(random_state=0)),
    ]
    vote = VotingClassifier(members, voting="soft").fit(X_train, y_train)
    report = diversity_report(vote, X, y)
    print(report)

    if (code := report.to_dict()["code"]) is not None:
        names = {"model": vote, "X": X, "y": y}
        exec(code, names)
        print(f"\nRunning those lines: the error rate on {len(y_fresh)} fresh samples")
        for name in ("model", "better"):
            print(f"  {name:8}{1 - names[name].score(X_fresh, y_fresh):.3f}")


def main() -> None:
    """Run the demo."""
    X, y = load_digits(return_X_y=True)
    show_ensembles(X, y)
    show_ecoc(X, y)
    show_report(X, y)


if __name__ == "__main__":
    main()
