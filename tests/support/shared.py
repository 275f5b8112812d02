"""Public models and data that may lie in a `shared` folder beside the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
_ABSENT = "needs the public test files in ../shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason=_ABSENT)


def shared(relative):
    """A shared file; skips the test if the folder is absent."""
    if not SHARED.is_dir():
        pytest.skip(_ABSENT)
    return SHARED / relative


def corpus_model(name):
    return shared(f"corpus/models/{name}.tflite")


def shared_files(*patterns):
    """Parameters for a test over shared files, or one skipped parameter."""
    paths = sorted(path for pattern in patterns for path in SHARED.glob(pattern))
    found = [pytest.param(path, id=f"{path.parent.name}/{path.stem}") for path in paths]
    return found or [pytest.param(None, marks=pytest.mark.skip(reason=_ABSENT))]


EVERY_TFLITE = ("awkward/*.tflite", "corpus/models/*", "corpus/conformance/*/*")
