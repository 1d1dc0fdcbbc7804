"""Get the predictions of an ensemble's members, as input for the measures."""

from .._data.answer_log import AnswerLog
from ._discovery import member_outputs
from ._diversity_transformer import DiversityTransformer
from ._outputs import MemberOutputs
from ._transformer import MemberTransformer

__all__ = [
    "AnswerLog",
    "DiversityTransformer",
    "MemberOutputs",
    "MemberTransformer",
    "member_outputs",
]
