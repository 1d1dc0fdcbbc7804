"""Lists of ``(name, estimator)``, checked, and tunable as ``name__param``."""

from typing import Any, TypeVar

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags

from .._utils.fitting import inherit_tags
from .._utils.persistence import Versioned
from ._member import check_fittable
from ._outputs import check_two_members
from ._pool import HasNamedPool

_Self = TypeVar("_Self", bound="NamedMembers")


def is_pair(item: Any) -> bool:
    return (
        isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str)
    )


class NamedMembers(HasNamedPool, MetaEstimatorMixin, Versioned, BaseEstimator):
    """An estimator whose parameter `_members_parameter` may hold named members."""

    _members_parameter = "estimators"

    def _pairs(self) -> list[tuple[str, Any]]:
        # Ignore invalid parameters here: fit reports them.
        members = getattr(self, self._members_parameter)
        valid = isinstance(members, list | tuple) and all(map(is_pair, members))
        return [(name, estimator) for name, estimator in members] if valid else []

    def _checked_pairs(self) -> list[tuple[str, Any]]:
        """The members that are not dropped."""
        pairs, argument = self._pairs(), self._members_parameter
        if not pairs:
            raise ValueError(
                f"{argument} must be a list of (name, estimator), got "
                f"{getattr(self, argument)!r}."
            )
        taken = set(self.get_params(deep=False))
        for name, _ in pairs:
            if name in taken or "__" in name:
                raise ValueError(
                    f"The name {name!r} in {argument} is repeated, is also the name of "
                    "a parameter, or contains '__'. Rename that member."
                )
            taken.add(name)
        kept = [(name, estimator) for name, estimator in pairs if estimator != "drop"]
        for name, estimator in kept:
            check_fittable(f"Member {name!r}", estimator)
        check_two_members(len(kept), argument)
        return kept

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters of this estimator.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the parameters of nested estimators. Each named member
            then appears under its name, and its parameters as ``name__param``.

        Returns
        -------
        params : dict
            Parameter names mapped to their values.
        """
        params = super().get_params(deep)
        for name, member in self._pairs() if deep else ():
            params.setdefault(name, member)
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{k}": v for k, v in member.get_params().items()}
        return params

    def set_params(self: _Self, **params: Any) -> _Self:
        """Set the parameters of this estimator.

        Parameters
        ----------
        **params : dict
            Parameter names mapped to their new values. Use ``name__param`` to set a
            parameter of a named member, ``name=estimator`` to replace the member, and
            ``name="drop"`` to leave it out.

        Returns
        -------
        self : object
            This estimator.
        """
        argument = self._members_parameter
        if argument in params:
            setattr(self, argument, params.pop(argument))
        pairs = self._pairs()
        if any(name in params for name, _ in pairs):
            setattr(self, argument, [(n, params.pop(n, member)) for n, member in pairs])
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        members = [m for _, m in self._pairs()] or [
            getattr(self, self._members_parameter)
        ]
        tags = inherit_tags(super().__sklearn_tags__(), members)
        tags.target_tags.required = True
        return tags
