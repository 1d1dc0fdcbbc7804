"""Run jobs in parallel, with an optional progress bar."""

from collections.abc import Iterable
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel
from tqdm.auto import tqdm


class Jobs:
    """Context in which batches of ``delayed`` calls run under one progress bar."""

    def __init__(
        self,
        title: str,
        total: int,
        n_jobs: int | None,
        verbose: bool,
        pre_dispatch: int | str = "2*n_jobs",
    ) -> None:
        self._options = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch}
        self._bar = tqdm(desc=title, total=total) if verbose else None
        #: The number of calls that run at the same time.
        self.at_once = effective_n_jobs(n_jobs)

    def __enter__(self) -> "Jobs":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def count(self, n_done: int) -> None:
        if self._bar is not None:
            self._bar.update(n_done)

    def run(self, calls: Iterable[Any], *, is_counted: bool = False) -> list[Any]:
        """The results in their order. Calls that are counted advance the bar."""
        if not (calls := list(calls)):
            return []
        # The multiprocessing backend gives all results at once, so its bar jumps.
        streams = self._bar and get_active_backend()[0].supports_return_generator
        parallel = Parallel(
            return_as="generator" if streams else "list", **self._options
        )
        results = []
        for result in parallel(calls):
            results.append(result)
            self.count(is_counted)
        return results
