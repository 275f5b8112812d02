import gc
import threading
import weakref

from support.builder import save, small_cnn


def test_a_closed_model_lets_go_of_its_file(user, tmp_path):
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    file = weakref.ref(user.document.model.file)
    for title in user.window.tabs.titles:
        user.window.tabs.show_tab(title)
        user.settle()
    user.document.close_model()
    user.wait(lambda: file() is None)
    assert file() is None


def test_a_cycle_that_a_job_leaves_is_freed_on_the_interface_thread(user):
    freed_on = []

    class Cycle:
        def __init__(self):
            self.itself = self

        def __del__(self):
            freed_on.append(threading.current_thread())

    count = 10 * gc.get_threshold()[0]
    user.document.jobs.add().start(lambda _progress: sum(bool(Cycle()) for _ in range(count)), int)
    user.wait(lambda: len(freed_on) == count)
    assert set(freed_on) == {threading.main_thread()}
