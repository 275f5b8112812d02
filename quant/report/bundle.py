"""A bundle's parts, as plain data and in words."""

from typing import Any

from quantscope.quant.base import text
from quantscope.schema.model import Bundle


def describe_bundle(bundle: Bundle | None) -> dict[str, Any] | None:
    if not bundle:
        return None
    parts = [
        {"name": part.name, "kind": part.kind, "bytes": part.data.nbytes, "items": dict(part.items)}
        for part in bundle.walk()
    ]
    return {"format": bundle.format, "model": bundle.opened.name, "parts": parts}


def choice_note(bundle: Bundle | None) -> tuple[str, ...]:
    """Which model it is about, where there are several."""
    others = [part.name for part in bundle.models if part is not bundle.opened] if bundle else []
    if not bundle or not others:
        return ()
    return (
        f"This is about {text.elided(bundle.opened.name)}. The bundle also holds {text.listed(others)}, "
        "which you can choose instead (--part).",
    )
