"""Which TFLite release first ran each version of each operator."""

import json
from functools import cache
from pathlib import Path

from quantscope.schema.model import Model

Release = tuple[int, ...]


@cache
def _releases() -> dict[str, list[Release | None]]:
    # For each operator, the first release that ran version 1, version 2 and so on, or "-" if none does.
    # tests/peers/probe_versions.py corrects the table from the real runtimes.
    table = json.loads(Path(__file__).with_name("first_runtimes.json").read_bytes())
    return {
        kind: [None if text == "-" else parse_release(text) for text in row.split()]
        for kind, row in table.items()
    }


def parse_release(text: str) -> Release:
    return (*map(int, text.split(".")), 0, 0)[:3]


def release_text(release: Release) -> str:
    return ".".join(map(str, release))


def first_runtime(kind: str, version: int) -> Release | None:
    """None for custom operators, and for versions that no release has."""
    releases = _releases().get(kind, [])
    return releases[version - 1] if 0 < version <= len(releases) else None


def is_unknown_version(kind: str, version: int) -> bool:
    return kind in _releases() and not first_runtime(kind, version)


def has_no_kernel(kind: str) -> bool:
    """The schema names it, but no release of the interpreter can run it."""
    return _releases().get(kind) == []


def needed_runtime(model: Model) -> str | None:
    """The oldest TFLite release that knows all of the model's operators, such as `2.4.0`."""
    used = {(operator.kind, operator.version) for operator in model.operators()}
    releases = [release for kind, version in used if (release := first_runtime(kind, version))]
    return release_text(max(releases)) if releases and model.format == "tflite" else None
