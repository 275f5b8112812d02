"""A pytest plugin that notes each pass at once, so that a long run can be stopped and taken up again."""

import math
import time

import pytest


def pytest_addoption(parser):
    parser.addoption("--resume", action="store_true", help="leave out tests that passed when they last ran")
    parser.addoption("--stop-after", type=float, default=math.inf, help="start no test after so many seconds")


def pytest_configure(config):
    config.pluginmanager.register(_Record(config))


class _Record:
    def __init__(self, config):
        self._path = config.cache.mkdir("resuming") / "outcomes.txt"
        self._is_worker = hasattr(config, "workerinput")  # of xdist, whose controller hears every report
        self._deadline = time.monotonic() + config.getoption("--stop-after")

    def pytest_collection_modifyitems(self, config, items):
        if config.getoption("--resume") and self._path.exists():
            lines = self._path.read_text("utf-8").splitlines()
            last = {test: outcome for outcome, _, test in (line.partition(" ") for line in lines)}
            config.hook.pytest_deselected(items=[item for item in items if last.get(item.nodeid) == "passed"])
            items[:] = [item for item in items if last.get(item.nodeid) != "passed"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item):
        if time.monotonic() > self._deadline:
            item.session.shouldstop = "the time is up; --resume goes on from here"

    def pytest_runtest_logreport(self, report):
        if not self._is_worker and (report.when == "call" or not report.passed):
            with self._path.open("a", encoding="utf-8") as record:
                print(report.outcome, report.nodeid, file=record)
