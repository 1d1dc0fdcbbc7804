"""The public names, their signatures, and the order of imports."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

import skdiversity

# Each imports only from those before it, and from the package's private modules.
ORDER = [
    "metrics",
    "members",
    "_network",
    "ecoc",
    "ensemble",
    "model_selection",
    "inspection",
    "datasets",
]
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
                function = getattr(value, "fget", value)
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
        if name[0] == "skdiversity" and not top.startswith("__"):
            assert name[1] not in later, name
        if name[0] == "sklearn":
            assert not any(part.startswith("_") for part in name), name


if __name__ == "__main__":
    API.write_text("\n".join(describe_api()) + "\n")
