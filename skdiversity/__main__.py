"""The demo: ``python -m skdiversity``."""

from typing import Any

from sklearn.datasets import load_digits
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.model_selection import StratifiedKFold, cross_validate

from . import (
    ECOCMonolithicClassifier,
    ECOCParallelClassifier,
    compare_models,
    make_diversity_scorer,
)


def show_ensembles(X: Any, y: Any) -> None:
    """Accuracy and dependence, side by side."""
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
    """One network for all bits of a code, against one for each bit."""
    print(
        "\n\nError-correcting codes: one shared network, or one for each of 15 bits?\n"
    )
    shared: dict[str, Any] = {"n_bits": 15, "hidden_units": 20, "tol": 1e-3}
    models = {
        "monolithic": ECOCMonolithicClassifier(**shared),
        "parallel": ECOCParallelClassifier(**shared),
    }
    comparison = compare_models(models, X / 16, y, cv=5, random_state=0)
    print(comparison)


def main() -> None:
    """Run the demo."""
    X, y = load_digits(return_X_y=True)
    show_ensembles(X, y)
    show_ecoc(X, y)


if __name__ == "__main__":
    main()
