"""A moment of Micro's run in words, with the operators numbered as in the opened file."""

from collections.abc import Mapping

from quantscope.quant.base import text
from quantscope.quant.targets.arena import Profile
from quantscope.quant.targets.lifetimes import Buffer
from quantscope.schema.model import Operator, Tensor

_MOST_NAMED = 3


def known_operator(operator: Operator, origins: Mapping[Operator, Operator]) -> Operator | None:
    """Its counterpart in the opened file; for one that was added, that of its reader or its source."""
    readers = (reader for tensor in operator.outputs for reader in tensor.consumers)
    makers = (tensor.producer for tensor in operator.inputs if tensor and tensor.producer)
    return next((origins[each] for each in (operator, *readers, *makers) if each in origins), None)


def operator_text(operator: Operator, origins: Mapping[Operator, Operator]) -> str:
    known = known_operator(operator, origins)
    if known and operator in origins:
        return text.operator(known)
    return f"the added {operator.kind}" + (f" beside {text.operator(known)}" if known else "")


def buffer_text(buffer: Buffer) -> str:
    owner = buffer.owner
    what = (
        f"{owner.dtype.label} {'×'.join(map(str, owner.shape))}" if isinstance(owner, Tensor) else "scratch"
    )
    return f"{what.strip()} ({text.size(buffer.size)})"


def peak_text(profile: Profile, written: Mapping[Operator, Operator]) -> str:
    """`written` leads from the opened file's operators to those of the profile."""
    if not (peak := profile.peak):
        return "It has no operators."
    where = operator_text(peak.operator, {new: old for old, new in written.items()})
    alive = text.listed([*map(buffer_text, profile.alive(peak))], _MOST_NAMED)
    return f"The peak is at {where}, where {peak.live:,} bytes are alive: {alive}."
