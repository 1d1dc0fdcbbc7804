"""From any fitted ensemble to the arrays that the measures take."""

from ._outputs import MemberOutputs
from ._read import member_outputs
from ._transformer import MemberTransformer

__all__ = ["MemberOutputs", "MemberTransformer", "member_outputs"]
