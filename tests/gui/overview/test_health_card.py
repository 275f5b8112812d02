"""Health in the Overview, and in the table of tensors."""

from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from quantscope.gui.browser.sparklines import BARS
from quantscope.quant.recipe.recipe import Recipe
from support.builder import Graph, save
from support.compare_user import save_pictures
from support.dead_channels import half_dead_cnn
from support.driver import LEFT


def open_ailing(user, path):
    graph = Graph()
    x = graph.input((1, 64))
    dead, spiky, sound = (graph.normal(64, 64) for _ in range(3))
    dead[:48] = 0
    spiky[7] = 20
    for name, values in (("sound", sound), ("spiky", spiky), ("<b>dead", dead)):
        x = graph.dense(x, weight=graph.constant(values, name=name))
    user.open(graph.save(path / "ailing.tflite", x))


def column(table, title):
    cells = table.model()
    number = next(
        n
        for n in range(cells.columnCount())
        if cells.headerData(n, table.horizontalHeader().orientation()) == title
    )
    return number, [cells.index(row, number).data() for row in range(cells.rowCount())]


def sort_by(user, table, title):
    header = table.horizontalHeader()
    QTest.mouseClick(
        header.viewport(), LEFT, pos=QPoint(header.sectionViewportPosition(column(table, title)[0]) + 20, 8)
    )
    user.settle()


def test_a_sound_model_says_so(tab, cnn):
    assert tab.health.empty.isVisible() and tab.health.empty.title.text() == "Nothing is amiss"


def test_a_finding_leads_to_its_tensors_and_their_channels(user, tab, tmp_path):
    open_ailing(user, tmp_path)
    dead = tab.health.entries[0]
    assert dead.title.text() == "25% of the weights are in dead channels" and not dead.mend.isVisible()
    user.window.plots_shown.trigger()  # folds them away
    user.click(dead.see)
    assert user.window.tabs.current.title == "Tensors" and user.pane.isVisible()
    assert user.pane.tabs.tabText(user.pane.tabs.currentIndex()) == "Channels"
    table = user.window.tabs.show_tab("Tensors").table
    assert column(table, "Name")[1] == ["<b>dead"] == [user.document.selection.name]
    assert column(table, "Health")[1] == ["dead channels"]


def test_pruning_is_offered_where_it_helps(user, tab, tmp_path):
    user.open(save(half_dead_cnn(), tmp_path / "dead.tflite"))
    before, offer = user.document.preview.size, tab.health.entries[0]
    assert offer.mend.text() == "Prune" and "--" not in offer.advice.text()
    user.click(offer.mend)
    assert user.document.recipe.prune and user.document.preview.size < 0.8 * before
    (done,) = (entry for entry in tab.health.entries if entry.finding.code == "dead-channels")
    assert done.advice.text().startswith("The recipe prunes") and not done.mend.isVisible()


def test_a_remedy_is_a_rule_that_can_be_undone(user, tab, tmp_path):
    open_ailing(user, tmp_path)
    assert not tab.health.entries[1].mend.isVisible()  # The default gives its rows their own scales already.
    user.document.set_recipe(Recipe(weight_range="minmax"), "Weight range")
    user.settle()
    user.click(tab.health.entries[1].mend)
    assert len(user.document.preview.plan.of_tensor(user.tensor("spiky")).encoding.scale) == 64
    assert [entry.finding.level for entry in tab.health.entries] == ["warning", "note"]
    user.document.undo_stack.undo()
    user.settle()
    assert tab.health.entries[1].mend.isVisible()


def test_the_table_sorts_by_health_and_by_magnitude(user, tmp_path):
    table = user.window.tabs.show_tab("Tensors").table
    open_ailing(user, tmp_path)
    for title, first in (("Health", ["<b>dead", "spiky"]), ("Values", ["spiky"])):
        for _ in range(2):  # The second click puts the greatest first.
            sort_by(user, table, title)
        assert column(table, "Name")[1][: len(first)] == first


def test_rows_get_a_histogram_and_activations_do_once_there_are_samples(user, cnn, tmp_path):
    tensors = user.window.tabs.show_tab("Tensors")
    lines, weight, image = tensors.sparklines, user.tensor("stem/filter"), user.tensor("image")
    user.wait(lambda: weight in lines.shares)
    shares = lines.shares[weight]
    assert len(shares) == BARS and shares[BARS // 2] > 5 * shares[0] > 0
    user.type(tensors.filter, "image")
    user.wait(lambda: lines.shares.get(image) == [])
    user.document.sample_sets.load({"calibration": save_pictures(tmp_path / "x.npz")})
    user.wait(lambda: lines.shares.get(image))
    assert max(lines.shares[image]) < 2 / BARS
