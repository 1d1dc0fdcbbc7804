"""Run jobs at once, with or without a progress bar."""

from collections.abc import Sequence
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel
from tqdm.auto import tqdm


def run_jobs(
    jobs: Sequence[Any],
    title: str,
    *,
    n_jobs: int | None,
    verbose: bool,
    pre_dispatch: int | str = "2*n_jobs",
) -> list[Any]:
    """The results of some ``delayed`` calls, in their order."""
    # The multiprocessing backend gives all results at once, and its bar jumps to the
    # end.
    streams = verbose and get_active_backend()[0].supports_return_generator
    results = Parallel(
        n_jobs, pre_dispatch=pre_dispatch, return_as="generator" if streams else "list"
    )(jobs)
    return list(tqdm(results, title, len(jobs)) if verbose else results)
