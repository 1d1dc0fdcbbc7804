"""From any fitted ensemble to the arrays that the measures take."""

from ._outputs import MemberOutputs
from ._read import member_outputs

__all__ = ["MemberOutputs", "member_outputs"]
