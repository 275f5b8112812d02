"""Hands LiteRT's child processes on from test to test, since starting them took half of the tests' time."""

from contextvars import ContextVar

import psutil
import pytest

from quantscope.quant.runtime import worker

_idle, _earlier = [], set()


@pytest.fixture(scope="session", autouse=True)
def shared_children():
    """As `sharing_children` does, but for the window's threads too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "_spares", ContextVar("spares", default=_idle))
        yield
    worker._stop_all(_idle)


@pytest.fixture
def own_children(monkeypatch):
    """For a test of how children start and end: they do so as in the product."""
    monkeypatch.setattr(worker, "_spares", ContextVar("spares", default=None))


@pytest.fixture
def earlier_children():
    """Wine, for one, leaves helpers of its own behind a command that a test has run."""
    _earlier.clear()
    _earlier.update(_busy_children())


def has_children():
    """That this test started, or took over and has not handed on."""
    return bool(_busy_children() - _earlier)


def _busy_children():
    return {child.pid for child in psutil.Process().children()} - {child.process.pid for child in _idle}
