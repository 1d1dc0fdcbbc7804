"""The public names, their signatures, and the order of imports."""

import ast
import importlib
import inspect
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skdiversity

# Each imports only from those before it.
ORDER = [
    "_utils",
    "_data",
    "_losses",
    "metrics",
    "members",
    "_network",
    "ecoc",
    "ensemble",
    "model_selection",
    "inspection",
    "datasets",
]
SIBLINGS = {"ecoc", "ensemble", "model_selection"}
ROOT = Path(skdiversity.__file__).parent
API = Path(__file__).with_name("public_api.txt")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def describe_api():
    yield from (f"skdiversity.{name}" for name in skdiversity.__all__)
    for package in (name for name in ORDER if not name.startswith("_")):
        module = importlib.import_module(f"skdiversity.{package}")
        for name in module.__all__:
            item, path = getattr(module, name), f"{package}.{name}"
            is_class = inspect.isclass(item)
            yield (
                path
                if is_class and issubclass(item, Warning)
                else f"{path}{signature(item)}"
            )
            for key, value in inspect.getmembers(item) if is_class else ():
                function = getattr(value, "fget", getattr(value, "func", value))
                ours = (getattr(function, "__module__", None) or "").startswith(
                    "skdiversity"
                )
                if ours and not key.startswith("_"):
                    yield f"{path}.{key}{signature(value) if callable(value) else ''}"
    for measure in skdiversity.metrics.list_measures():
        yield f"measure {measure.name}({', '.join(measure.parameters)})"


def test_the_public_api_is_as_released():
    """After an addition, rewrite the list with: python tests/test_package.py"""
    assert list(describe_api()) == API.read_text().splitlines()


def imports(path):
    """Every imported name, with its whole dotted path."""
    package = ("skdiversity", *path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "path", sorted(ROOT.rglob("*.py")), ids=lambda p: str(p.relative_to(ROOT))
)
def test_imports_go_one_way_and_use_public_scikit_learn(path):
    top = path.relative_to(ROOT).parts[0]
    later = ORDER[ORDER.index(top) + 1 :] if top in ORDER else ORDER
    for name in imports(path):
        if name[0] == "skdiversity" and top in ORDER:
            assert name[1] not in later, name
            assert name[1] == top or not {top, name[1]} <= SIBLINGS, name
        if name[0] == "sklearn":
            assert not any(part.startswith("_") for part in name), name


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ("skdiversity", *path.relative_to(ROOT).with_suffix("").parts): path
        for path in ROOT.rglob("*.py")
    }
    graph = {
        module: {
            next(filter(paths.get, [name, name[:-1], (*name[:-1], "__init__")]))
            for name in map(tuple, imports(path))
            if name[0] == "skdiversity" and len(name) > 1
        }
        for module, path in paths.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)


def private_attributes(node):
    """The private names that a node reads from an object other than self."""
    if isinstance(node, ast.Attribute):
        owner, names = node.value, [node.attr]
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in (
        "getattr",
        "hasattr",
    ):
        owner, names = node.args[0], [getattr(node.args[1], "value", "")]
    else:
        return []
    is_self = ast.unparse(owner) in ("self", "cls", "super()")
    return [n for n in names if re.match("_[a-z]", str(n)) and not is_self]


def test_no_package_reaches_anothers_private_attributes():
    declared, used = defaultdict(set), defaultdict(set)
    for path in ROOT.rglob("*.py"):
        package = path.relative_to(ROOT).parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            used[package].update(private_attributes(node))
            if isinstance(node, ast.FunctionDef):
                declared[package].add(node.name)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                declared[package].add(getattr(node, "attr", getattr(node, "id", "")))
    assert "_model_rule" in used["members"]
    # Those of named tuples, of sys and of scikit-learn's forests.
    foreign = {"_replace", "_getframe", "_n_samples"}
    del used["_migrations.py"]  # which rewrites the state of every package
    for package, names in used.items():
        assert names - foreign <= declared[package], package


def test_other_libraries_are_never_imported():
    others = {"imblearn", "mlxtend", "xgboost", "lightgbm", "catboost", "polars"}
    assert not others & {
        name[0] for path in ROOT.rglob("*.py") for name in imports(path)
    }


if __name__ == "__main__":
    API.write_text("\n".join(describe_api()) + "\n")
