"""Cross-validation: fit models on some rows, and evaluate them on the others."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._data.samples import Samples
from .._utils.fitting import MAX_SEED, clone_model
from .._utils.parallel import Jobs
from .._utils.splitting import (
    Splits,
    in_time_order,
    is_number_of_folds,
    make_splits,
    tested_rows,
)
from .._utils.validation import Array
from ._fit_cache import FitCache
from ._fit_jobs import Fit, FitJobs, Fold
from ._join_folds import join_folds
from ._labels_and_scores import ask_model
from ._libraries.ensembles import VOTING, separate_members, with_vote
from ._libraries.quirks import refers_to_labels
from ._member import Member
from ._outputs import MemberOutputs, with_rule
from ._pool import Pool
from ._recorded_member import record
from ._seeds import seed_members
from ._subsets import of_model

#: Models by name. In place of a model there may be a list, with one for each split.
Named = Sequence[tuple[str, Any]]


@dataclass(frozen=True)
class CrossFit:
    """Validated samples and their splits, to get any model's out-of-fold outputs.

    It handles the seeds, the parallel jobs, the progress bar, the timings and the
    cache, and names a model that fails. Adding a model costs only that model's fits,
    and pipelines with the same leading steps share them.
    """

    samples: Samples
    splits: Splits = ()
    #: With None, the models keep the seeds that they have.
    seed: int | None = None
    n_jobs: int | None = None
    verbose: bool = False
    memory: FitCache | None = None
    #: How to treat a prediction of NaN or None.
    missing: str = "raise"
    pre_dispatch: int | str = "2*n_jobs"

    @classmethod
    def of(
        cls,
        samples: Samples,
        random_state: Any = None,
        memory: Any = None,
        **options: Any,
    ) -> "CrossFit":
        """Create one without splits, from the user's `random_state` and `memory`."""
        if random_state is not None:
            drawn = check_random_state(random_state).randint(MAX_SEED)
            random_state = int(
                random_state if isinstance(random_state, Integral) else drawn
            )
        return cls(samples, seed=random_state, memory=FitCache.of(memory), **options)

    def split(self, cv: Any, classify: bool, shuffle: Any = None) -> "CrossFit":
        """A copy with the splits of `cv`, stratified if `classify` is True.

        If `cv` is an int, the folds keep groups together, or else duplicate rows.
        """
        samples = self.samples
        if is_number_of_folds(cv):
            samples = samples.with_copies(is_regression=not classify)
        X, y, groups = samples.X, samples.y, samples.groups
        splits = make_splits(cv, X, y, groups, classify, shuffle, samples.copies)
        samples = replace(samples, is_in_time_order=in_time_order(splits))
        return replace(self, samples=samples, splits=splits)

    def seeded(self, models: Named) -> Named:
        """Clones in which each missing seed follows from `seed`; see `seed_members`."""
        if self.seed is None:
            return models
        clones = [(name, clone_model(repr(name), model)) for name, model in models]
        seed_members(clones, self.seed)
        return clones

    def run(
        self,
        models: Named,
        read: Callable[[Member, Fold], Any],
        *,
        keep_y: bool = False,
        may_fail: bool = False,
        on_features: Container[int] = (),
    ) -> list[list[Fit]]:
        """Fit each model on each split and apply `read`; return a list per model.

        XGBoost is trained on class indices, unless `keep_y` is True. On the splits
        listed in `on_features`, `read` may get a pipeline without its shared steps, and
        test rows that those steps have already transformed.
        """
        size = len(self.splits)
        plan = FitJobs(
            self.samples, self.splits, read, on_features, keep_y, may_fail, self.memory
        )
        fits = self._fit(plan, models, "Fitting on the folds")
        return [fits[start : start + size] for start in range(0, len(fits), size)]

    def fit_all(self, models: Named, *, keep_y: bool = False) -> list[Fit]:
        """Fit each model on all rows with a target. Each result is a `Member`."""
        rows = np.arange(len(self.samples))
        plan = FitJobs(
            self.samples, [(rows, rows[:0])], None, (), keep_y, False, self.memory
        )
        return self._fit(plan, models, "Fitting on all rows")

    def fit_whole(self, model: Any) -> Any:
        """A clone of one model, fitted on all rows with y as it is."""
        alone = replace(self, n_jobs=None)
        return alone.fit_all([("model", model)], keep_y=True)[0].result.model

    def _fit(self, plan: FitJobs, models: Named, title: str) -> list[Fit]:
        if self.memory is not None:
            self.memory.warn_of_own_code(models)
        tasks = [
            task
            for name, model in self.seeded(models)
            for task in plan.tasks(
                name, model if isinstance(model, list) else [model] * len(plan.splits)
            )
        ]
        with Jobs(
            title, len(tasks), self.n_jobs, self.verbose, self.pre_dispatch
        ) as jobs:
            return plan.run(tasks, jobs)

    def pool(self, models: Named, classes: Array | None) -> Pool:
        """The models as members of a pool, fitted on all rows."""
        pool = Pool.of([fit.result for fit in self.fit_all(models)], classes)
        return replace(pool, missing=self.missing)

    def outputs(
        self,
        model: Any,
        responses: Sequence[str] = (),
        *,
        all_rows: bool = False,
        **recording: Any,
    ) -> MemberOutputs:
        """The members' out-of-fold answers, sorted by row, including any repeats.

        `model` is an ensemble, or a list of (name, estimator). The members of a list or
        a vote are fitted one by one, and `recording` is passed to `record` for them.
        Rows of weight 0 are dropped, unless `all_rows` is True, in which case the table
        has no weights.
        """
        # Splits that overlap are refused before anything is fitted.
        tested_rows(self.splits)
        is_vote = type(model) in VOTING and not refers_to_labels(model, self.samples.y)
        if not (is_vote or isinstance(model, list)):
            ask = partial(_ask_ensemble, responses, self.missing)
            (fits,) = self.run([("model", model)], ask, keep_y=True)
            return self._joined([fit.result for fit in fits], all_rows)
        is_soft = is_vote and getattr(model, "voting", None) == "soft"
        needed = list(dict.fromkeys([*responses, *["predict_proba"] * is_soft]))
        read = partial(_record, needed, self.missing, recording)
        fits_by_member = self.run(
            separate_members(model) or [], read, on_features=range(len(self.splits))
        )
        recorded = [[fit.result for fit in fits] for fits in fits_by_member]
        return self.join(
            recorded, responses, model if is_vote else None, all_rows=all_rows
        )

    def join(
        self,
        recorded: Sequence[Sequence[Member]],
        responses: Sequence[str],
        vote: Any = None,
        *,
        all_rows: bool = False,
    ) -> MemberOutputs:
        """One table from each member's recorded answers on each split.

        They are combined as the voting model `vote` would, or else by the plain vote.
        """
        wanted, folds = [r for r in responses if r != "predict"], []
        for members, (_, test) in zip(zip(*recorded), self.splits):
            pool = Pool.of(list(members))
            if vote is not None:
                pool = with_vote(pool, vote, [m != "drop" for _, m in vote.estimators])
            y = np.asarray(self.samples.y)[test]
            outputs = ask_model(pool, None, y, wanted, self.missing)
            folds.append(outputs if vote is None else _with_ties_broken(outputs))
        return self._joined(folds, all_rows)

    def _joined(self, folds: list[MemberOutputs], all_rows: bool) -> MemberOutputs:
        samples, rows = self.samples, tested_rows(self.splits)
        weight = None if all_rows else samples.weight
        return join_folds(folds, rows, weight, samples.units, samples.has_truth)


def _record(
    responses: Sequence[str],
    missing: str,
    options: dict[str, Any],
    member: Member,
    fold: Fold,
) -> Member:
    return record(member, fold.test.X, responses, missing=missing, **options)


def _ask_ensemble(
    responses: Sequence[str], missing: str, whole: Member, fold: Fold
) -> MemberOutputs:
    return ask_model(whole.model, fold.test.X, fold.test.y, responses, missing)


def _with_ties_broken(outputs: MemberOutputs) -> MemberOutputs:
    """The outputs with a voting model's own tie rule: the first tied class wins."""
    responses = {k: values for k, values in of_model(outputs).items() if k != "tied"}
    return with_rule(outputs, replace(outputs._model_rule, responses=responses))
