"""A bundle's parts in the tree, the choice among its models, and composite operators as single nodes."""

import pytest

from quantscope.gui.overview.breakdown import by_bytes
from quantscope.quant.base.progress import SILENT
from support.builder import save, small_cnn
from support.bundles import entries_of, task
from support.transformers import decoder


@pytest.fixture
def entries(user, tmp_path):
    """Those of an open bundle with two models."""
    small, large = (save(model, tmp_path / "m").read_bytes() for model in (small_cnn(), decoder()))
    found = {"detector.tflite": small, "text.tflite": large, "notes.txt": b"notes"}
    user.open(task(tmp_path / "two.task", found))
    return found


def rows(tree, parent=None):
    model, parent = tree.model(), parent or tree.rootIndex()
    return {
        model.index(n, 0, parent).data(): model.index(n, 0, parent) for n in range(model.rowCount(parent))
    }


def test_another_model_is_chosen_in_the_tree_and_only_it_is_exported(user, entries, tmp_path):
    window, document, tree = user.window, user.document, user.window.tree.view
    parts = rows(tree, rows(tree)["Parts of the bundle"])
    assert list(parts) == list(entries) and "text.tflite, one of" in window.messages.latest.text.text()
    user.click_row(tree, parts["notes.txt"])
    assert not window.inspector.open_part.isVisible()
    user.click_row(tree, parts["detector.tflite"])
    user.click(window.inspector.open_part)
    document.project.reload()
    user.settle()
    window.menus.parts.aboutToShow.emit()
    assert [action.isChecked() for action in window.menus.parts.actions()] == [True, False]

    user.click(window.menus.export_button)
    written = entries_of((tmp_path / "two.dynamic.task").read_bytes())
    assert [name for name in entries if written[name] != entries[name]] == ["detector.tflite"]
    document.open_other(tmp_path / "two.dynamic.task")
    user.settle()
    assert document.other.bundle.opened.name == "detector.tflite"


def test_decompositions_stay_out_of_the_way_but_can_be_reached(user, entries):
    document, tree, model = user.document, user.window.tree, user.document.model
    assert list(rows(tree.view)) == [
        "two.task",
        "Parts of the bundle",
        "main",
        "Decompositions",
        "Signatures",
    ]
    inner = model.subgraphs[2].operators[0]
    document.select(inner)
    user.settle()
    assert tree.view.currentIndex().parent().parent().data() == "Decompositions"
    user.type(tree.filter, "rms_norm")
    assert len(rows(tree.view, rows(tree.view)["Operators"])) == 5
    breakdown = by_bytes(model, [document.groupings[model.subgraphs[0]]], None, SILENT)
    assert breakdown.sides[0].root.cost.value == model.file.size
    assert sum(row.kind.startswith("odml.rms_norm") for row in breakdown.rows) == 5
