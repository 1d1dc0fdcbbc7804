"""How many members a combiner may keep, and at what cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.names import are_positions, find_names
from .._utils.arrays import column_names
from .._utils.validation import Array, abbreviate, check_integer, check_real


@dataclass(frozen=True)
class Budget:
    """At most `size` members, whose `costs` sum to at most `total`."""

    size: int
    costs: Array
    total: float

    def allows(self, members: Any) -> bool:
        """Whether the members at these positions may be kept together."""
        return len(members) <= self.size and self.costs[members].sum() <= self.total

    def additions(self, members: Any) -> Array:
        """A mask of the members that can join `members` within the budget."""
        room = self.total - self.costs[members].sum()
        allowed = (self.costs <= room) & (len(members) < self.size)
        allowed[members] = False
        return allowed


def check_budget(max_members: Any, costs: Any, budget: Any, names: Any) -> Budget:
    """Validate the limits on the members. Named costs are matched by name."""
    size = len(names)
    if max_members is not None:
        size = min(size, check_integer("max_members", max_members, 1))
    if costs is None and budget is None:
        return Budget(size, np.zeros(len(names)), np.inf)
    if costs is None or budget is None:
        raise ValueError(
            "costs and budget go together: pass the cost of each member as costs, and "
            "the maximum total cost as budget."
        )
    total = check_real("budget", budget, 0)
    if hasattr(costs, "items"):
        costs = _by_name(dict(costs.items()), names, isinstance(costs, Mapping))
    message = (
        f"costs must be {len(names)} finite numbers, one for each member, and none "
        "negative."
    )
    try:
        prices = np.asarray(costs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(message) from error
    if prices.shape != (len(names),) or not (np.isfinite(prices) & (prices >= 0)).all():
        raise ValueError(message)
    # 0.1 + 0.2 fits in a budget of 0.3.
    total *= 1 + 1e-12
    if prices.min() > total:
        raise ValueError(
            f"budget={budget} pays for no member: the cheapest costs {prices.min():g}. "
            "Raise budget."
        )
    return Budget(size, prices, total)


def _by_name(costs: dict[Any, Any], names: list[str], is_dict: bool) -> list[Any]:
    """The members' costs, from a dict or a series."""
    keys, prices = list(costs), list(costs.values())
    if (positions := find_names(names, keys)) is not None:
        return [prices[position] for position in positions]
    if is_dict and are_positions(keys):
        return [costs[position] for position in range(len(keys))]
    is_unnamed = names in (
        column_names(None, len(names)),
        list(map(str, range(len(names)))),
    )
    if not is_dict and (
        are_positions(keys)
        or (is_unnamed and not any(isinstance(k, str) for k in keys))
    ):
        return prices
    absent = [name for name in names if find_names([name], keys) is None]
    raise ValueError(
        f"costs has no entry for {abbreviate(absent)}. Give a cost for every member's "
        "name, or pass a list in the members' order."
    )
