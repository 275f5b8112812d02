"""What a tooltip, or a screen reader, says of a thing in the graph."""

import html

from quantscope.gui.graph import families
from quantscope.gui.graph.cards import Role
from quantscope.gui.graph.diagram import Hit
from quantscope.gui.graph.marks import Item
from quantscope.gui.graph.scene import Scene
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.schema.model import Operator, Subgraph, Tensor
from quantscope.schema.tflite.options import option_text

_MOST_OPTIONS, _MOST_WARNINGS = 10, 3


def as_tooltip(lines: list[str]) -> str:
    """Qt reads a tooltip as HTML if it looks like it, so every line is escaped. The first is bold."""
    first, *rest = (html.escape(text.elided(line, 400)) for line in lines)
    style = "white-space:pre" if max(map(len, lines)) < 70 else ""
    return f'<p style="{style}">{"<br>".join([f"<b>{first}</b>", *rest])}</p>'


def describe(scene: Scene, hit: Hit) -> list[str]:
    target = hit.target
    if isinstance(target, Subgraph):
        return [
            text.elided(target.label),
            text.counted(len(target.operators), "operator"),
            "Click to step in.",
        ]
    card = None if hit.card is None else scene.diagram.cards[hit.card]
    if isinstance(target, Block):
        return _block(scene, target)
    lines = _tensor(target) if isinstance(target, Tensor) else _operator(scene, target)
    if card and card.hidden:
        names = list(dict.fromkeys(link.tensor.label for link in card.hidden))
        end = "comes from" if card.role is Role.FROM_AFAR else "is read"
        return [
            *(lines if len(names) == 1 else [text.listed(names)]),
            f"Double-click to go to where it {end}.",
        ]
    if card and card.is_compact:
        lines += [f"{row.name}: {row.detail}" for row in card.rows[:_MOST_OPTIONS]]
    folded = hit.row.folded if hit.row else ()
    if folded:
        lines.append("Read through " + ", then ".join(families.title(step) for step in reversed(folded)))
    if badge := scene.marks.badge(target):
        lines.append(f"{badge.text}: {badge.reason}" if badge.reason else badge.text)
    if card and not hit.row:
        folded = tuple(step for row in card.rows for step in row.folded)
    warned: list[Item] = [target, *folded]
    return lines + [
        f"Warning: {warning}" for warning in dict.fromkeys(map(scene.marks.warning, warned)) if warning
    ]


def _block(scene: Scene, block: Block) -> list[str]:
    lines = [text.elided(block.name, 160), text.counted(len(block.operators), "operator")]
    lines += [f"{title}: {value}" for title, value in scene.marks.summary(block).facts]
    if scene.shading.overlay and (value := scene.shading.value(block)):
        lines.append(f"{scene.shading.overlay.title}: {value}")
    lines += [f"Warning: {warning}" for warning in scene.marks.warnings(block)[:_MOST_WARNINGS]]
    return [*lines, f"Double-click to {'collapse' if block in scene.diagram.form.expanded else 'expand'} it."]


def _tensor(tensor: Tensor) -> list[str]:
    facts = f"{tensor.dtype.label} {text.shape(tensor)}"
    if tensor.data is not None and tensor.data.nbytes:
        facts += f", {text.size(tensor.data.nbytes)}"
    lines = [text.elided(tensor.label, 160), facts]
    parameters = tensor.quantization
    if tensor.is_quantized and parameters and parameters.scale is not None and len(parameters.scale):
        if len(parameters.scale) > 1:
            lines.append(f"{len(parameters.scale):,} scales along axis {parameters.axis}")
        else:
            zero = int(parameters.zero_point[:1].sum()) if parameters.zero_point is not None else 0
            stored = f"(q {'−' if zero > 0 else '+'} {abs(zero)})" if zero else "q"
            lines.append(f"value = {text.number(float(parameters.scale[0]))} × {stored}")
    return lines


def _operator(scene: Scene, operator: Operator) -> list[str]:
    lines = [f"{text.elided(families.title(operator))}, operator {operator.index}"]
    lines += [text.elided(tensor.label, 160) for tensor in operator.outputs[:1]]
    fields = operator.options.fields if operator.options else ()
    for name, value in fields[:_MOST_OPTIONS]:
        lines.append(text.elided(f"{name.replace('_', ' ')}: {option_text(name, value)}"))
    if scene.shading.overlay and (value := scene.shading.value(operator)):
        lines.append(f"{scene.shading.overlay.title}: {value}")
    return lines
