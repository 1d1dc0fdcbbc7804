"""`AnswerLog`: answers in long format, with one row per item and member."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.arrays import as_array, encode, family, gather, read_with_gaps
from .._utils.frames import category_order, column_keys, is_dict, row_index
from .._utils.persistence import Versioned
from .._utils.validation import Array, abbreviate, check_limit, warn
from .answers import LongTable, SparseAnswers, factorize
from .containers import ABOUT_MISSING
from .drift import FEWEST_ROWS
from .layout import Layout
from .names import Keys, spelling
from .spelling import Speller, numbers_as_text

_MAX_ANSWERS = 2**31 - 1
#: The size limit for a wide table of Python objects.
_MAX_CELLS = 50_000_000


def _read_ids(ids: Any, name: str) -> Array:
    """Read ids without changing them, except that dates become ``datetime64``."""
    given = gather(ids, name)
    checked, first = as_array(given, name), given.flat[0]
    if isinstance(first, date):
        dates = [getattr(day, "asm8", day) for day in given.tolist()]
        return np.array(dates, "M8")
    return given if isinstance(first, Decimal) else checked


class AnswerLog(Versioned):
    """Answers in long format, with one row per item and member.

    Use it when each member answers only some of the items, as the workers of a crowd
    do. Its memory grows with the number of answers, not with items times members.
    :class:`.PanelCombiner`, :meth:`.DiversityReport.from_predictions` and the measures
    accept it in place of a table with one column per member, and give the same results.

    With a log, the true labels can be a dict or a pandas Series keyed by item id, and
    may cover only some of the items. Sample weights and groups can be keyed in the same
    way, but must cover all items. Lists, arrays and all results are in the order of the
    attribute `items`.

    Read more in the :ref:`User Guide <tables>`.

    Parameters
    ----------
    items : array-like of shape (n_answers,)
        Id of the item that each answer is for, as strings or numbers.
    members : array-like of shape (n_answers,)
        Id of the member that gave each answer, as strings or numbers. A member can
        answer an item at most once. If it has no row for an item, it was not asked.
    answers : array-like of shape (n_answers,)
        The answers, as strings or numbers. NaN or None is a missing answer; see
        :ref:`missing`.

    Attributes
    ----------
    items : ndarray of shape (n_items,)
        The distinct item ids, sorted.
    members : ndarray of shape (n_members,)
        The distinct member ids, sorted.

    See Also
    --------
    skdiversity.ensemble.PanelCombiner : Combine the answers into one label per item.
    MemberOutputs : Predictions of the members of a fitted ensemble.

    Examples
    --------
    >>> from skdiversity import AnswerLog, PanelCombiner
    >>> log = AnswerLog(
    ...     items=["q2", "q2", "q1", "q1", "q1"],
    ...     members=["ann", "bo", "ann", "bo", "cy"],
    ...     answers=["no", "no", "yes", "no", "yes"])
    >>> log.items.tolist()
    ['q1', 'q2']
    >>> PanelCombiner().fit(log, {"q1": "yes"}).predict(log).tolist()
    ['yes', 'no']
    """

    def __init__(
        self, items: ArrayLike, members: ArrayLike, answers: ArrayLike
    ) -> None:
        item_ids, member_ids = _read_ids(items, "items"), _read_ids(members, "members")
        values, masked, gaps = read_with_gaps(answers, "answers", may_be_empty=True)
        shapes = item_ids.shape, member_ids.shape, values.shape
        if values.ndim != 1 or len(set(shapes)) > 1:
            raise ValueError(
                "items, members and answers must be three columns of equal length, "
                f"with a row for each answer; their shapes are {abbreviate(shapes)}."
            )
        cure = "Split the log by item."
        check_limit("The number of answers", len(values), _MAX_ANSWERS, cure)
        self.items, rows = factorize(item_ids)
        self.members, columns = factorize(member_ids)
        self._vocabulary, codes = factorize(values)
        self._order = category_order(answers)
        if gaps is not None:
            codes[gaps] = len(self._vocabulary)
        if masked is not None:
            rows, columns, codes = rows[~masked], columns[~masked], codes[~masked]
        shape = len(self.items), len(self.members)
        # This sorts in linear time, and merges repeated pairs.
        cells = sparse.csr_array((codes, (rows, columns)), shape=shape).tocoo()
        if cells.nnz < len(codes):
            self._refuse_repeats(rows, columns)
        rows, columns = (
            ids.astype(np.int32, copy=False) for ids in (cells.row, cells.col)
        )
        self._answers = SparseAnswers(rows, columns, cells.data, *shape)

    def _refuse_repeats(self, rows: Array, columns: Array) -> NoReturn:
        pairs = np.sort(rows.astype(np.int64) * len(self.members) + columns)
        repeats = pairs[1:][np.diff(pairs) == 0]
        row, column = divmod(int(repeats[0]), len(self.members))
        raise ValueError(
            f"The member {self.members.item(column)!r} answers the item "
            f"{self.items.item(row)!r} more than once, and {len(repeats):,} rows in "
            "total repeat a pair of item and member. Keep one answer for each pair, as "
            "with frame.drop_duplicates(['item', 'member'], keep='last'), or give each "
            "repeated run a member id of its own."
        )

    def __repr__(self) -> str:
        return (
            f"<AnswerLog of {len(self._answers.rows):,} answers by "
            f"{len(self.members):,} members on {len(self.items):,} items>"
        )


def long_table(
    log: AnswerLog,
    name: str,
    missing: str,
    speller: Speller | None = None,
    known: Array | None = None,
) -> LongTable:
    """Convert a log to a `LongTable`, normalising spelling if `speller` is given.

    Missing answers are kept only with ``missing="wrong"``. At predict, `known` holds
    answers seen in fit, and the log's answers are converted to their type.
    """
    answers, keys = log._answers, tuple(log.members.tolist())
    names = list(map(str, keys))
    layout = Layout("labels", names, (len(keys),), np.arange(len(keys)), keys=keys)
    table = LongTable(answers, log._vocabulary, names, layout=layout)
    if speller is not None:
        texts = numbers_as_text(table.vocabulary, known, speller.is_open)
        if texts is not table.vocabulary and family(table.vocabulary) == "numbers":
            table = table.renamed(as_array(texts, name))
        table = table.respelt(speller)
    answers = table.answers
    if missing == "wrong":
        return table
    answered = table.without_failures()
    if missing == "raise" and answered.answers is not answers:
        first = answers.codes.argmax()
        raise ValueError(
            f"In {name}, the answer of {names[answers.members[first]]} for the item "
            f"{log.items[answers.rows[first]]} is missing. {ABOUT_MISSING}"
        )
    return replace(table, answers=answered.answers)


def _positions(wanted: Array, ids: Array) -> Array:
    """Where each wanted id is among some unique `ids`; -1 where it is not."""
    if family(wanted) != family(ids):
        return np.full(len(wanted), -1)
    dates = np.result_type(wanted, ids) if ids.dtype.kind == "M" else object
    positions = encode(wanted.astype(dates), ids.astype(dates)).astype(np.intp)
    return np.where(positions < len(ids), positions, -1)


def rows_by_item(log: AnswerLog, X: Any) -> Any:
    """Features in the order of the log's items, if their index holds item ids."""
    if (index := row_index(X)) is None or is_dict(X):
        return X
    rows = _positions(log.items, _read_ids(index.tolist(), "The index of X"))
    if not index.is_unique or (rows < 0).any():
        raise ValueError(
            "X is matched with the log by item id, so its index must hold each of "
            f"log.items once, such as {abbreviate(log.items[np.argsort(rows)[:3]])}. "
            "Use X.set_index('item'), or pass an array in the order of log.items."
        )
    return X.iloc[rows]


def by_item(log: AnswerLog, column: Any, name: str, *, needs_all: bool = False) -> Any:
    """A column in the order of the log's items, masked for those that it lacks."""
    if column is None:
        return None
    n_items, is_mapping = len(log.items), isinstance(column, Mapping)
    if not (is_mapping or row_index(column) is not None):
        if (size := len(gather(column, name))) != n_items:
            raise ValueError(
                f"{name} has {size:,} values, but the log has {n_items:,} items. Pass "
                "one for each of log.items, or a dict or a Series by item id."
            )
        return column
    if not is_mapping and len(column_keys(column) or ()) > 1:
        raise ValueError(f"{name} must be one column by item id, but it has several.")
    ids = list(column) if is_mapping else column.index.tolist()
    if not ids and not needs_all:
        return None
    values = gather(list(column.values()) if is_mapping else column, name)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have one value for each item id.")
    values, _, gaps = read_with_gaps(values.ravel(), name, may_be_empty=True)
    rows = _positions(_read_ids(ids, f"The ids of {name}"), log.items)
    if (rows < 0).any():
        _check_unknown_ids(log, ids, rows < 0, name)
    usable = rows >= 0 if gaps is None else (rows >= 0) & ~gaps
    rows, ordered = rows[usable], np.full(n_items, values[0], values.dtype)
    ordered[rows] = values = values[usable]
    if len(conflicts := rows[ordered[rows] != values]):
        raise ValueError(
            f"{name} has several values for the item {log.items[conflicts[0]]}. Give "
            "each item one."
        )
    lacking = np.bincount(rows, minlength=n_items) == 0
    if needs_all and lacking.any():
        raise ValueError(
            f"{name} lacks the items {abbreviate(log.items[lacking], 4)}. Give it a "
            "value for each of log.items."
        )
    return np.ma.masked_array(ordered, lacking) if lacking.any() else ordered


def _check_unknown_ids(
    log: AnswerLog, ids: list[Any], is_unknown: Array, name: str
) -> None:
    """Raise if the unknown ids suggest that the index does not hold item ids."""
    unknown_ids = abbreviate((repr(ids[i]) for i in np.flatnonzero(is_unknown)), 4)
    message = (
        f"{name} is matched with the log by item id, but the log has no item "
        f"{unknown_ids}; its items are {abbreviate(map(repr, log.items[:3].tolist()))} "
        "and so on. Index it by the ids, as with frame.set_index('item'), or pass an "
        "array in the order of log.items."
    )
    sizes = len(log.items), len(log._answers.rows)
    if is_unknown.all() or (len(ids) in sizes and ids == list(range(len(ids)))):
        raise ValueError(message)


def fitted_columns(log: AnswerLog, layout: Layout, takes_newcomers: bool) -> Array:
    """Each member's column in the table of fit; one past the last for a new member.

    Unless `takes_newcomers` is True, an item that only new members answered is refused,
    because there is no answer to predict from.
    """
    ids, fitted = log.members.tolist(), list(layout.keys or range(len(layout.names)))
    # A CSV file's header spells numbers as text.
    if isinstance(ids[0], str) != isinstance(fitted[0], str):
        ids, fitted = list(map(spelling, ids)), list(map(spelling, fitted))
    places = {key: j for j, key in enumerate(fitted)}
    columns = np.array([places.get(key, len(fitted)) for key in ids], np.int32)
    if (columns < len(fitted)).all():
        return columns
    answers, is_new = log._answers, columns == len(fitted)
    n_new = np.bincount(answers.rows, is_new[answers.members], answers.n_rows)
    only_new = np.flatnonzero((n_new == answers.sizes) & (n_new > 0))
    about_fit = f"The members seen in fit are {abbreviate(map(repr, fitted), 4)}."
    if len(only_new) and not takes_newcomers:
        who = log.members[answers.take(only_new[:1]).members].tolist()
        raise ValueError(
            f"In X, the item {log.items.item(only_new[0])!r} has answers only by "
            f"{abbreviate(map(repr, who), 4)}, who were not seen in fit and so cast no "
            f"vote. {about_fit} Use those ids, or drop such items."
        )
    if is_new.all() and len(log.items) >= FEWEST_ROWS:
        warn(
            f"X has only new members, such as {ids[0]!r}, so each is treated as an "
            f"average member. {about_fit} If they are the same members, use those ids."
        )
    return columns


def as_columns(log: AnswerLog, name: str, layout: Layout | None = None) -> Any:
    """Each member's answers in the order of the items, with None for every gap.

    If `layout` is given, the columns are the members seen in fit, whether or not the
    log has them.
    """
    table = long_table(log, name, "wrong").without_failures()
    keys: Keys = tuple(log.members.tolist())
    answers = table.answers
    if layout is not None:
        keys = layout.keys or tuple(range(len(layout.names)))
        members = fitted_columns(log, layout, False)[answers.members]
        answers = replace(answers, members=members, n_members=len(keys))
        answers = answers.where(members < len(keys))
    cure = "Pass a log of some of the items."
    check_limit("Items x members", len(log.items) * len(keys), _MAX_CELLS, cure)
    wide = answers.spread(table.vocabulary[answers.codes].astype(object), None, object)
    return dict(zip(keys, wide.T))
