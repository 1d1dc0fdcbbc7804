"""Small convex problems in the members' weights."""

from dataclasses import dataclass

import numpy as np

from ..._utils.validation import Array
from .._budget import Budget


def solve(hessian: Array, target: Array) -> Array:
    """Solve a positive semi-definite system, whatever the scale of each unknown."""
    steadied = hessian.copy()
    steadied.flat[:: len(hessian) + 1] *= 1 + 1e-12
    steadied.flat[:: len(hessian) + 1] += 1e-300
    return np.linalg.solve(steadied, target)


def solve_non_negative(
    hessian: Array, target: Array, n_bounded: int, free: Array | None = None
) -> Array:
    """Minimise ``x'Hx / 2 - target'x``, the first `n_bounded` of x not negative.

    This is block principal pivoting (Judice and Pires, 1994), from the guess that
    `free` is where x is not zero. Unlike scipy's nnls it takes a guess, unbounded
    unknowns and a Gram matrix.
    """
    size = len(target)
    bounded = np.arange(size) < n_bounded
    free = np.ones(size, bool) if free is None else free | ~bounded
    tolerance, fewest, patience = 1e-11 * np.abs(target), size + 1, 0
    for _ in range(100 + 10 * size):
        x = np.zeros(size)
        x[free] = solve(hessian[free][:, free], target[free])
        wrong = bounded & np.where(free, x < 0, target - hessian @ x > tolerance)
        count = int(wrong.sum())
        if count == 0:
            return x
        fewest, patience = (count, 5) if count < fewest else (fewest, patience - 1)
        if patience < 0:  # exchanging one at a time cannot cycle
            wrong[: np.flatnonzero(wrong)[-1]] = False
        free = free ^ wrong
    return np.where(bounded, np.maximum(x, 0), x)


@dataclass
class Quadratic:
    """A loss ``w'Hw / 2 - target'w`` in the weights, used to select members."""

    hessian: Array
    target: Array

    def choose(self, budget: Budget) -> Array:
        """The positions of the members that do best within a budget."""
        candidates = np.ones(len(self.target), bool)
        prices = [np.ones(len(candidates))]
        if budget.costs.any():
            prices.append(budget.costs + 1e-9 * budget.costs.max())
        subsets = [self._search(budget, candidates, price) for price in prices]
        return np.sort(max(subsets, key=self._gain))

    def _gain(self, members: list[int]) -> float:
        hessian, target = self.hessian[members][:, members], self.target[members]
        return float(target @ solve(hessian, target))

    def _search(self, budget: Budget, candidates: Array, price: Array) -> list[int]:
        """Forward selection, followed by swapping out one member while that helps."""
        chosen = self._extend([], budget, candidates, price)
        gain = self._gain(chosen)
        for _ in range(3):
            before = gain
            for member in list(chosen):
                others = candidates & (np.arange(len(price)) != member)
                rest = [kept for kept in chosen if kept != member]
                swapped = self._extend(rest, budget, others, price)
                if swapped and (swapped_gain := self._gain(swapped)) > gain * (
                    1 + 1e-12
                ):
                    chosen, gain = swapped, swapped_gain
            if gain == before:
                break
        return chosen

    def _extend(
        self, chosen: list[int], budget: Budget, candidates: Array, price: Array
    ) -> list[int]:
        diagonal = self.hessian.diagonal()
        while (allowed := candidates & budget.additions(chosen)).any():
            rows = self.hessian[chosen]
            explained = solve(rows[:, chosen], rows)
            slope = self.target - self.target[chosen] @ explained
            unexplained = np.maximum(diagonal - (rows * explained).sum(axis=0), 0)
            gain = slope**2 / (unexplained + 1e-12 * diagonal + 1e-300) / price
            chosen = [*chosen, int(np.where(allowed, gain, -np.inf).argmax())]
        return chosen
