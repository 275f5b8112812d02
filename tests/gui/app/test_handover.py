"""What the window gives to someone else."""

import hashlib
import shlex

from PySide6.QtGui import QGuiApplication

from quantscope import quant
from quantscope.gui.overview.summary import SummaryCard
from quantscope.quant.cli.main import main
from support.builder import save, small_cnn


def choose(user, menu, title):
    action = next(action for action in menu.actions() if action.text().replace("&", "").startswith(title))
    assert action.isEnabled()
    action.trigger()
    user.settle()
    return QGuiApplication.clipboard().text()


def test_the_copied_command_and_python_write_the_exported_bytes_and_the_file_tells_its_origin(user, cnn):
    rule = quant.TensorRule(name="stem/filter", type="float16")
    user.document.set_recipe(quant.Recipe(min_elements=0, tensors=[rule]), "Edit")
    user.settle()
    menus, output, exported = user.window.menus, user.window.commands.output, cnn.with_name("window.tflite")
    user.document.export(exported)
    user.settle()
    menus.handover.copy_command("posix")
    assert main([*shlex.split(QGuiApplication.clipboard().text())[1:], "--no-verify"]) == 0
    assert output.read_bytes() == exported.read_bytes()
    output.unlink()
    assert choose(user, menus.file, "Copy as Command").startswith("quantscope quantize ")
    exec(choose(user, menus.file, "Copy as Python"), {})
    assert output.read_bytes() == exported.read_bytes()

    user.open(exported)
    user.window.tabs.show_tab("Overview")
    user.settle()
    origin = user.window.tabs.currentWidget().findChild(SummaryCard).origin
    assert origin.isVisible() and hashlib.sha256(cnn.read_bytes()).hexdigest() in origin.toolTip()


def test_the_report_and_litert_quantizers_recipe_need_no_earlier_step(user, cnn):
    page, recipe, menu = cnn.with_name("r.html"), cnn.with_name("r.json"), user.window.menus.file
    with user.answering(page, recipe):
        choose(user, menu, "Save Report")
        choose(user, menu, "Save Recipe for litert")
    assert hashlib.sha256(cnn.read_bytes()).hexdigest() in page.read_text(encoding="utf-8")
    counts = user.document.preview.plan.weight_counts
    user.window.commands.open_recipe(recipe)
    user.settle()
    assert user.document.recipe.patterns and user.document.preview.plan.weight_counts == counts


def test_nothing_replaces_an_input_and_no_command_is_given_for_a_changed_model(user, cnn):
    kept, menu = save(small_cnn(), cnn.with_name("theirs.html")), user.window.menus.file
    content = kept.read_bytes()
    user.document.candidates.keep(kept)
    user.settle()
    user.document.comparisons.save_report(kept)
    user.settle()
    assert "never replaced" in user.window.messages.latest.message.text and kept.read_bytes() == content
    save(small_cnn(seed=1), cnn)
    user.document.check_file()
    QGuiApplication.clipboard().setText("earlier")
    assert choose(user, menu, "Copy as Python") == "earlier"
    assert "changed on disk" in user.window.messages.latest.message.text
