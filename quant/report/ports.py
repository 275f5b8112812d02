"""What a caller has to know about a model's inputs and outputs."""

from collections.abc import Iterator
from typing import Any

from quantscope.quant.analysis.entries import Entry, Port, entry_points
from quantscope.quant.base import text
from quantscope.schema.model import Model

PORT_HEADINGS = ("Signature", "Role", "Name", "Type", "Shape", "Scale", "Zero point")
_MOST_SAID = 8


def _ports(model: Model) -> Iterator[tuple[Entry, str, Port]]:
    for entry in entry_points(model):
        for role, ports in (("input", entry.inputs), ("output", entry.outputs)):
            yield from ((entry, role, port) for port in ports)


def describe_ports(model: Model) -> list[dict[str, Any]]:
    return [
        {
            "signature": entry.key,
            "role": role,
            "name": port.name,
            "type": port.dtype.label,
            "shape": list(port.shape_signature),
            "scale": port.scale or None,
            "zero_point": port.zero_point if port.scale else None,
        }
        for entry, role, port in _ports(model)
    ]


def port_rows(model: Model) -> list[tuple[str, ...]]:
    return [
        (entry.key or "(none)", role, port.name, port.dtype.label, port.shape_text, *parameters)
        for entry, role, port in _ports(model)
        for parameters in [(port.scale_text, str(port.zero_point)) if port.scale else ("", "")]
    ]


def integer_port_lines(model: Model) -> list[str]:
    """A sentence for each integer input and output; quantized ones first, since they cannot be guessed."""
    ports = sorted((each for each in _ports(model) if each[2].is_integer), key=lambda each: not each[2].scale)
    lines = []
    for entry, role, port in ports[:_MOST_SAID]:
        whose = f' of "{text.elided(entry.key or "", 30)}"' * (len(model.signatures) > 1)
        coding = f"scale {port.scale_text}, zero point {port.zero_point}" if port.scale else "no scale"
        name = f'{role.capitalize()} "{text.elided(port.name, 40)}"{whose}'
        lines.append(f"{name} is {port.dtype.label}, {port.shape_text}, {coding}.")
    if more := len(ports) - len(lines):
        lines.append(f"And {more:,} more; the report lists them all (--html).")
    if ports and ports[0][2].scale:
        lines.append("A real value is scale × (integer − zero point).")
    return lines
