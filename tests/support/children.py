"""Hands LiteRT's child processes on from test to test, since starting them took half of the tests' time."""

from contextvars import ContextVar

import psutil
import pytest

from quantscope.quant.runtime import worker

_idle = []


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


def has_children():
    """Not counting those that wait for a later test."""
    return bool({child.pid for child in psutil.Process().children()} - {child.process.pid for child in _idle})
