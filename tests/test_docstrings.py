"""Every public object and method passes numpydoc's validation."""

import inspect
from importlib import import_module

import pytest
from numpydoc.validate import validate

PACKAGES = (
    "datasets", "ecoc", "ensemble", "inspection", "members", "metrics",
    "model_selection",
)  # fmt: skip
#: The summary starts on the line of the quotes, and needs no further paragraph. As in
#: scikit-learn, a single returned value has a name.
IGNORED = {"GL01", "ES01", "RT02"}
#: The class has the example and the links, and a property needs only its summary.
IGNORED_IN_METHODS = IGNORED | {"SA01", "EX01"}
IGNORED_IN_PROPERTIES = IGNORED_IN_METHODS | {"GL02", "RT01"}
#: These implement a published method.
CITING = {
    "BKSClassifier", "BKSCombiner", "ECOCClassifier", "ECOCMonolithicClassifier",
    "ECOCParallelClassifier", "KappaErrorDisplay", "PanelCombiner",
    "SpeciatedEnsembleClassifier", "bias_variance_diversity", "diversity_decomposition",
    "diversity_samples", "make_code", "make_d5", "mutual_information_error",
    "mutual_information_outputs", "mutual_information_specific_error", "paired_ttest",
}  # fmt: skip


def public_objects():
    for package in PACKAGES:
        module = import_module(f"skdiversity.{package}")
        for name in module.__all__:
            yield f"skdiversity.{package}.{name}", getattr(module, name)


def cases():
    for path, item in public_objects():
        yield pytest.param(path, IGNORED, id=path)
        for name in dir(item) if inspect.isclass(item) else ():
            member = getattr(item, name)
            is_property = isinstance(member, property)
            code = member.fget if is_property else member
            is_ours = str(getattr(code, "__module__", "")).startswith("skdiversity.")
            if is_ours and not name.startswith("_") and inspect.isroutine(code):
                ignored = IGNORED_IN_PROPERTIES if is_property else IGNORED_IN_METHODS
                yield pytest.param(f"{path}.{name}", ignored, id=f"{path}.{name}")


@pytest.mark.parametrize(("path", "ignored"), list(cases()))
def test_the_docstring_is_valid(path, ignored):
    assert not [error for error in validate(path)["errors"] if error[0] not in ignored]


@pytest.mark.parametrize(
    ("path", "item"), [pytest.param(*p, id=p[0]) for p in public_objects()]
)
def test_estimators_list_their_attributes_and_methods_cite_their_source(path, item):
    text = inspect.getdoc(item)
    assert "Attributes\n---" in text or not hasattr(item, "fit")
    assert "References\n---" in text or item.__name__ not in CITING
