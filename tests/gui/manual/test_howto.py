"""The how-to pages' steps in the window. Their commands run in tests/test_docs.py."""

from PySide6.QtCore import Qt

from support import manual_files
from support import transformers as tiny
from support.compare_user import CompareUser
from support.tune_user import open_tab


def test_a_microcontroller(user, picture):
    choices = user.window.controls.choices
    user.click(user.window.welcome.sample)
    for name, label in (("mode", "Full integer int8"), ("target", "TFLite Micro")):
        user.choose(choices[name], choices[name].itemData(choices[name].findText(label)))
    tab = open_tab(user, "Target")
    assert tab.memory.plot.isVisible() and tab.export_button.isEnabled()
    picture("memory")


def test_a_language_model(user, picture, tmp_path):
    manual_files.language_model(tmp_path)
    person = CompareUser(user.qtbot, user.window)
    user.open(tmp_path / "chat.litertlm")
    user.choose(user.window.controls.choices["weight_type"], "int4")
    person.evaluate_on(tmp_path / "test.txt")
    page = person.compare_tab().page
    user.wait(lambda: user.document.jobs.is_idle and user.document.outputs.survey)
    prompt = tiny.corpus(1).split()[:6]
    user.qtbot.keyClicks(page.prompt.prompt, " ".join(prompt))
    user.qtbot.keyClick(page.prompt.prompt, Qt.Key.Key_Return)
    user.wait(lambda: user.document.outputs.continuations.written)
    for side in page.prompt.sides:
        words = side.page.toPlainText().split()
        assert words[:6] == prompt and words[6:]
    picture("tokens")


def test_a_detector(user, tmp_path):
    manual_files.detector(tmp_path)
    person = CompareUser(user.qtbot, user.window)
    user.open(tmp_path / "detector.tflite")
    dialog = person.drop(tmp_path / "test-photos")
    person.until_it_says(dialog, "0 to 1")
    person.choose(dialog.form.scaling, "Pixels 0 to 1")
    person.use_samples()
    page = person.compare_tab().page
    person.until_it_says(page, "of the detections")
