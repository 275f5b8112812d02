"""Public files, opened one after another in one window."""

from quantscope.gui.state import jobs
from support.shared import SHARED, needs_shared

pytestmark = needs_shared


def files(*patterns):
    return [path for pattern in patterns for path in sorted(SHARED.glob(pattern))]


def test_each_file_opens_with_its_graph_and_plots(user, monkeypatch):
    document, failures, word = user.document, [], jobs.failure_message
    monkeypatch.setattr(jobs, "failure_message", lambda error: failures.append(word(error)) or failures[-1])
    graph = user.window.tabs.show_tab("Graph").view
    for path in files(
        "awkward/*.tflite", "corpus/models/*", "corpus/graphdef/*", "corpus/conformance/litert_runtime/*"
    ):
        user.window.commands.open(path)
        # The next file does not wait for the better rounding, as a user would not.
        user.wait(lambda: not (document.opening.is_running or document.preview_is_stale))
        user.wait(lambda: graph.canvas.scene and graph.subgraph in document.model.subgraphs)
        user.wait(lambda: document.jobs.is_idle or document.tensor_figures.distribution)
        assert document.path == path and graph.canvas.scene, path
        assert document.preview and document.preview_error is None, path  # the default recipe fits each
        assert [said for said in failures if said.startswith("Unexpected")] == [], path


def test_a_broken_file_gets_a_message_that_names_it(user):
    for path in files("broken/*.tflite"):
        user.open(path)
        message = user.window.messages.latest.message
        assert user.document.model is None and message.level == "error"
        assert message.text.startswith(f"Cannot open {path}: ")
