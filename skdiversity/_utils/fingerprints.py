"""What identifies the code and the data behind a fit.

A pickle names a class or a function, and does not hold its code. The code is known only
if it was installed: the distribution's RECORD then has a hash of each of its files.
"""

import hashlib
import pickle
import sys
import sysconfig
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

from .frames import column_keys, columns_of, row_index, series_to_array

#: Every fit runs their code, whatever its pickle names.
_ALWAYS = {"builtins", "numpy", "scipy", "sklearn", "skdiversity"}


class _Discard:
    def write(self, data: Any) -> None:
        pass


class _ModuleFinder(pickle.Pickler):
    """Notes the module of each class and function that a pickle names."""

    def __init__(self) -> None:
        super().__init__(_Discard(), pickle.HIGHEST_PROTOCOL)
        self.modules = set(_ALWAYS)

    def reducer_override(self, item: Any) -> Any:
        if callable(item) and isinstance(name := getattr(item, "__module__", 0), str):
            self.modules.add(name)
        return NotImplemented


def code_version(item: Any) -> list[str] | None:
    """Hashes of all code that the item's pickle names; None if some can be edited."""
    finder = _ModuleFinder()
    try:
        finder.dump(item)
    except Exception:  # as for a lambda
        return None
    versions: set[Any] = set(map(_module_version, finder.modules))
    return None if None in versions else sorted(versions)


def _module_version(name: str) -> str | None:
    package, file = (
        name.partition(".")[0],
        getattr(sys.modules.get(name), "__file__", 0),
    )
    if package == "skdiversity":
        return _own_version()
    if package == "__main__":
        return None
    if package in sys.stdlib_module_names and (
        not file or Path(file).is_relative_to(sysconfig.get_path("stdlib"))  # type: ignore[arg-type]
    ):
        return sys.version
    # A module that a compiled one makes has no file of its own.
    file = file or getattr(sys.modules.get(package), "__file__", None)
    return _record_hash(file) if isinstance(file, str) else None


@cache
def _own_version() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


@cache
def _record_hash(file: str) -> str | None:
    """The hash of the RECORD that lists a file. An editable one lists no source."""
    path = Path(file)
    for root in filter(path.is_relative_to, sys.path):
        entry = f"\n{path.relative_to(root).as_posix()},"
        for distribution in metadata.distributions(path=[root]):
            record = distribution.read_text("RECORD") or ""
            if entry in f"\n{record}":
                return hashlib.sha256(record.encode()).hexdigest()
    return None


def content_of(data: Any) -> Any:
    """The data in a form whose pickle does not depend on its layout in memory."""
    if is_into_dataframe(data) or is_into_series(data):
        columns = [
            [repr(c.dtype), _categories(c), content_of(series_to_array(c))]
            for c in columns_of(data)
        ]
        index = row_index(data)
        labels = None if index is None else content_of(np.asarray(index))
        return [type(data), repr(column_keys(data)), labels, columns]
    if sparse.issparse(data) and data.format in ("csr", "csc"):
        return [type(data), data.shape, data.data, data.indices, data.indptr]
    if isinstance(data, np.ndarray) and not np.ma.isMaskedArray(data):
        is_object = data.dtype.kind == "O"
        return data.tolist() if is_object else np.ascontiguousarray(data)
    return data


def _categories(column: Any) -> Any:
    """All categories of a pandas column in their order, which gives their codes."""
    native = column.to_native() if hasattr(column, "to_native") else column
    dtype = getattr(native, "dtype", None)
    return [str(dtype), list(getattr(dtype, "categories", ()))]
