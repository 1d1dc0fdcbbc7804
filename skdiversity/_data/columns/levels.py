"""Normalise the spelling of a category, so that it matches across batches."""

import re
from numbers import Integral
from typing import Any

import numpy as np

from ..._utils.arrays import is_absent
from .numbers import as_number

#: Text that ``read_csv`` reads as missing, or that ``astype(str)`` makes of a missing
#: value.
_GAPS = {"na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "none", "null"}
_PLAIN_NUMBER = re.compile(r"[-+]?(\d{1,99}\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.ASCII)


def level_of(item: Any) -> str:
    """A value without its case, outer spaces or leading zeros; empty for a gap."""
    if isinstance(item, str):
        text = item.strip().casefold()
        if text in _GAPS or not _PLAIN_NUMBER.fullmatch(text):
            return "" if text in _GAPS else text
        item = int(text) if text.lstrip("-+").isdigit() else float(text)
    if is_absent(item):
        return ""
    if isinstance(item, bool | np.bool_) or (number := as_number(item)) is None:
        return str(item).strip().casefold()
    if isinstance(item, Integral) or number.is_integer():
        return str(int(item if isinstance(item, Integral) else number))
    return repr(number)
