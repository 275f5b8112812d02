import threading

import pytest

from quantscope.gui.state.jobs import Jobs, failure_message
from quantscope.schema.errors import QuantscopeError


@pytest.fixture
def jobs(qtbot):
    jobs = Jobs()
    yield jobs
    jobs.close()


def test_only_the_latest_request_is_answered_and_on_the_interface_thread(qtbot, jobs):
    job, release, ran, answers = jobs.add(), threading.Event(), [], []
    for number in range(5):
        job.start(
            lambda _progress, number=number: release.wait() and (ran.append(number) or number),
            lambda result: answers.append((result, threading.current_thread())),
        )
    release.set()
    qtbot.waitUntil(lambda: jobs.is_idle)
    assert ran == [0, 4] and answers == [(4, threading.main_thread())]


def test_progress_and_cancel(qtbot, jobs):
    job, answers = jobs.add("Working"), []

    def work(progress):
        while not threading.Event().wait(0.005):
            progress.report("Halfway", 0.5)

    job.start(work, answers.append, answers.append)
    qtbot.waitUntil(lambda: (job.activity, job.fraction) == ("Halfway", 0.5))
    assert jobs.shown == [job]
    job.cancel()
    qtbot.waitUntil(lambda: jobs.is_idle)
    assert not answers and not jobs.shown


@pytest.mark.parametrize(
    ("error", "said"),
    [(QuantscopeError("No room."), "No room."), (KeyError("x"), "Unexpected KeyError: 'x'.")],
)
def test_a_failure_arrives_as_its_exception_without_the_frames(qtbot, jobs, error, said):
    def work(_progress):
        raise error

    with qtbot.waitSignal(jobs.failed) as failed:
        jobs.add().start(work, print)
    assert failed.args[0] is error and error.__traceback__ is None
    assert failure_message(error).startswith(said)
