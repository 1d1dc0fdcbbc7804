"""Single-linkage clustering of members, each cluster represented by its best one."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from .._utils.validation import Array


@dataclass
class Linkage:
    """The members in the order in which they become representatives of a cluster.

    Splitting a cluster adds one representative, so one order describes every cut.
    """

    #: The first k are the best members of the k clusters.
    order: Array
    #: For each of them but the first, the member it split from, and at what distance.
    parents: Array
    heights: Array

    @classmethod
    def of(cls, distance: Array, loss: Array) -> "Linkage":
        best, merges = list(range(len(loss))), []
        for a, b, height, _ in linkage(squareform(distance, checks=False), "single"):
            winner, loser = sorted(
                (best[int(a)], best[int(b)]), key=lambda m: (loss[m], m)
            )
            best.append(winner)
            merges.append((loser, winner, height))
        losers, parents, heights = map(np.array, zip(*reversed(merges)))
        return cls(np.append(best[-1], losers), parents, heights)

    def clusters(self, n_clusters: int) -> Array:
        """Each member's cluster: the position of its representative in `order`."""
        cluster = np.argsort(self.order)
        for member, parent in zip(
            self.order[n_clusters:], self.parents[n_clusters - 1 :]
        ):
            cluster[member] = cluster[parent]
        return cluster
