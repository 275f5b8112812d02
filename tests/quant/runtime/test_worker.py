import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from quantscope.quant.base.progress import Cancelled, Progress
from quantscope.quant.runtime.worker import ChildLost, RuntimeFailure, RuntimeTimeout, Worker, tick
from quantscope.schema.errors import ModelError
from quantscope.schema.files import read_model
from support.processes import IS_WINDOWS, is_running, wait_for

pytestmark = pytest.mark.usefixtures("own_children")


def test_the_child_lives_across_calls_and_errors(worker):
    child = worker.call(os.getpid)
    with pytest.raises(ModelError, match="Cannot open"):
        worker.call(read_model, Path("absent.tflite"))
    assert worker.call(os.getpid) == child != os.getpid()


def test_a_crash_names_the_signal_and_the_last_words_and_keeps_them_off_the_terminal(worker, capfd):
    child = worker.call(os.getpid)
    with pytest.raises(RuntimeFailure, match=f"{'exit code' if IS_WINDOWS else 'signal 6'}.*: scale is zero"):
        worker.call(exec, "import os; os.write(2, b'INFO: hello\\nscale is zero\\n'); os.abort()")
    assert worker.call(os.getpid) != child
    assert capfd.readouterr() == ("", "")


def test_last_words_are_those_of_the_last_call(worker):
    worker.call(os.write, 2, b"an earlier and much longer complaint\n")
    with pytest.raises(RuntimeFailure, match=r"exit code 7\): é$"):
        worker.call(exec, "import os, sys; print('é', flush=True); os._exit(7)")


def test_a_child_that_is_killed_from_outside_does_not_blame_the_model(worker):
    with pytest.raises(ChildLost):
        worker.call(exec, "import os, signal; os.kill(os.getpid(), signal.SIGTERM)")


def test_the_time_limit_is_for_each_step(worker):
    ticking = f"import time\nfrom {tick.__module__} import tick\nfor _ in range(25): tick(); time.sleep(0.06)"
    child = worker.call(os.getpid)
    worker.call(exec, ticking, seconds=1)
    with pytest.raises(RuntimeTimeout):
        worker.call(time.sleep, 60, seconds=0.2)
    assert not psutil.pid_exists(child)


def test_progress_arrives_and_cancel_kills_the_child():
    reports = []
    with Worker(Progress(lambda *report: reports.append(report), lambda: bool(reports))) as worker:
        child = worker.call(os.getpid)
        with pytest.raises(Cancelled):
            worker.call(exec, f"import time, {tick.__module__} as w; w.tick('Working', 0.5); time.sleep(60)")
        assert not psutil.pid_exists(child)
    assert reports == [("Working", 0.5)]


@pytest.mark.skipif(sys.platform == "darwin", reason="there the child ends only once it lets go of the GIL")
def test_a_child_that_holds_the_gil_ends_when_its_parent_is_killed():
    script = (
        "import os; from quantscope.quant.runtime.worker import Worker\n"
        "from quantscope.quant.base.progress import Progress\n"
        "worker = Worker(Progress(lambda pid, _: print(pid, flush=True)))\n"
        f"worker.call(exec, 'import os, {tick.__module__} as w; w.tick(str(os.getpid()));"
        " sum(range(10**11))')"
    )
    with subprocess.Popen([sys.executable, "-P", "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert is_running(child)
        parent.kill()
    wait_for(lambda: not is_running(child))
