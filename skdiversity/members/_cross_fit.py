"""The one loop that fits models on some rows and reads them on the others."""

import traceback
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state
from sklearn.utils.parallel import delayed

from .._data.samples import Samples
from .._utils.fitting import MAX_SEED, clone_model, seeded
from .._utils.parallel import run_jobs
from .._utils.splitting import (
    Splits,
    in_time_order,
    is_number_of_folds,
    make_splits,
    tested_rows,
)
from .._utils.validation import Array, prefix_errors
from ._fit_cache import FitCache, FitsMembers
from ._join_folds import join_folds
from ._labels_and_scores import ask_model
from ._libraries.ensembles import STACKING, VOTING, separate_members, with_vote
from ._libraries.quirks import refers_to_labels
from ._member import Member, fit_member, fit_whole
from ._outputs import MemberOutputs, with_rule
from ._pool import Pool
from ._recorded_member import record
from ._subsets import of_model

#: Models by name. In place of a model there may be a list, with one for each split.
Named = Sequence[tuple[str, Any]]
#: `fit_member` or `fit_whole`.
Fitter = Callable[[str, Any, Samples, Any], tuple[Member, float]]


class Fold(NamedTuple):
    """One split's position, and its two parts."""

    number: int
    train: Samples
    test: Samples
    #: The positions of their rows.
    rows: tuple[Array, Array]
    is_last: bool


class Fit(NamedTuple):
    """What was read from one model on one split."""

    result: Any
    seconds: float
    #: The traceback, where a fit was allowed to fail and did.
    error: str | None = None


@dataclass(frozen=True)
class CrossFit:
    """Checked samples and their splits, which give any model's outputs on unseen rows.

    It owns the seeds, the jobs, the progress bar, the timings and the cache, and it
    names a model that fails. Each model is fitted on its own, so one more costs only
    its fits.
    """

    samples: Samples
    splits: Splits = ()
    #: With None, the models keep the seeds that they have.
    seed: int | None = None
    n_jobs: int | None = None
    verbose: bool = False
    memory: FitCache | None = None
    #: What it means where a member answers NaN or None.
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
        """From the user's own `random_state` and `memory`. It has no splits yet."""
        if random_state is not None:
            drawn = check_random_state(random_state).randint(MAX_SEED)
            random_state = int(
                random_state if isinstance(random_state, Integral) else drawn
            )
        return cls(samples, seed=random_state, memory=FitCache.of(memory), **options)

    def split(self, cv: Any, classify: bool, shuffle: Any = None) -> "CrossFit":
        """A copy with the splits of `cv`, stratified if it is to `classify`.

        A number of folds keeps the groups together, or else the copies of a row.
        """
        samples = self.samples.with_copies() if is_number_of_folds(cv) else self.samples
        X, y, groups = samples.X, samples.y, samples.groups
        splits = make_splits(cv, X, y, groups, classify, shuffle, samples.copies)
        samples = replace(samples, is_in_time_order=in_time_order(splits))
        return replace(self, samples=samples, splits=splits)

    def seeded(self, name: str, model: Any) -> Any:
        """A clone in which each missing seed follows from `seed` and a member's name.

        So a member gets the same seed in a list, a vote and a blend, at any position.
        """
        if self.seed is None or isinstance(model, FrozenEstimator):
            return model
        model = clone_model(repr(name), model)
        if isinstance(model, FitsMembers):
            model.random_state = (
                self.seed if model.random_state is None else model.random_state
            )
            return model
        members = separate_members(model) if type(model) in VOTING + STACKING else None
        for each, part in [*(members or ()), (name, model)]:
            if not isinstance(part, FrozenEstimator):
                seeded(part, zlib.crc32(each.encode(), self.seed))
        return model

    def run(
        self,
        models: Named,
        read: Callable[[Member, Fold], Any],
        *,
        fit: Fitter = fit_member,
        may_fail: bool = False,
    ) -> list[list[Fit]]:
        """Fit each model on each split, and `read` it there; a list for each model."""
        jobs = []
        if self.memory is not None:
            self.memory.warn_of_own_code(models)
        for name, model in models:
            each = (
                model
                if isinstance(model, list)
                else [self.seeded(name, model)] * len(self.splits)
            )
            jobs += [
                delayed(_fit_and_read)(
                    name,
                    one,
                    self.samples,
                    split,
                    (i, len(each)),
                    fit,
                    read,
                    self.memory,
                    may_fail,
                )
                for i, (one, split) in enumerate(zip(each, self.splits))
            ]
        fits, size = self._run_jobs(jobs, "Fitting on the folds"), len(self.splits)
        return [fits[start : start + size] for start in range(0, len(fits), size)]

    def fit_all(
        self, models: Named, fit: Fitter = fit_member
    ) -> list[tuple[Member, float]]:
        """Each model fitted on all rows that have a target, with its seconds."""
        rows = self.samples.with_truth(np.arange(len(self.samples)))
        samples = self.samples.take(rows)
        if self.memory is not None:
            self.memory.warn_of_own_code(models)
        jobs = [
            delayed(_fit_naming)(
                name, self.seeded(name, model), samples, fit, self.memory
            )
            for name, model in models
        ]
        return self._run_jobs(jobs, "Fitting on all rows")

    def pool(self, models: Named, classes: Array | None) -> Pool:
        """The models as members of a pool, fitted on all rows."""
        pool = Pool.of([member for member, _ in self.fit_all(models)], classes)
        return replace(pool, missing=self.missing)

    def _run_jobs(self, jobs: list[Any], title: str) -> list[Any]:
        options: Any = {"n_jobs": self.n_jobs, "pre_dispatch": self.pre_dispatch}
        return run_jobs(jobs, title, verbose=self.verbose, **options)

    def outputs(
        self,
        model: Any,
        responses: Sequence[str] = (),
        *,
        all_rows: bool = False,
        **recording: Any,
    ) -> MemberOutputs:
        """The members' answers on the tested rows, sorted, and with any repeats.

        `model` is an ensemble, or a list of (name, estimator). The members of a list or
        a vote are fitted one by one, and `recording` has the options of `record` for
        them. Rows of weight 0 are left out, unless `all_rows`: the table then has no
        weights.
        """
        # Splits that overlap are refused before anything is fitted.
        tested_rows(self.splits)
        is_vote = type(model) in VOTING and not refers_to_labels(model, self.samples.y)
        if not (is_vote or isinstance(model, list)):
            ask = partial(_ask_ensemble, responses, self.missing)
            (fits,) = self.run([("model", model)], ask, fit=fit_whole)
            return self._joined([fit.result for fit in fits], all_rows)
        is_soft = is_vote and getattr(model, "voting", None) == "soft"
        needed = list(dict.fromkeys([*responses, *["predict_proba"] * is_soft]))
        read = partial(_record, needed, self.missing, recording)
        fits_by_member = self.run(separate_members(model) or [], read)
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


def _fit_naming(
    name: str, model: Any, samples: Samples, fit: Fitter, memory: Any
) -> tuple[Member, float]:
    with prefix_errors(
        f"{'Member' if fit is fit_member else 'Model'} {name!r} failed to fit"
    ):
        return fit(name, model, samples, memory)


def _fit_and_read(
    name: str,
    model: Any,
    samples: Samples,
    split: tuple[Array, Array],
    position: tuple[int, int],
    fit: Fitter,
    read: Callable[[Member, Fold], Any],
    memory: Any,
    may_fail: bool,
) -> Fit:
    """One job. `position` is that of the split, and the number of splits."""
    train = samples.with_truth(split[0])
    fold = Fold(
        position[0],
        samples.take(train, model),
        samples.take(split[1], model, train),
        (train, split[1]),
        position[0] + 1 == position[1],
    )
    try:
        with prefix_errors(f"In fold {position[0] + 1} of {position[1]}"):
            member, seconds = _fit_naming(name, model, fold.train, fit, memory)
    except Exception as error:
        if not may_fail:
            raise
        return Fit(None, 0.0, "".join(traceback.format_exception(error)))
    return Fit(read(member, fold), seconds)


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
