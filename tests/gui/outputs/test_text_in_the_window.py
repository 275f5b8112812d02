import numpy as np
import pytest
from PySide6.QtCore import Qt

from quantscope.gui.outputs.prose import ProseView
from quantscope.quant.recipe.recipe import Recipe
from support import transformers as tiny
from support.compare_user import LEFT, CompareUser


@pytest.fixture
def user(qtbot, user):
    return CompareUser(qtbot, user.window)


def shown_on_its_page(user):
    dialog = user.dialog
    dialog.uses["calibration"].setChecked(False)
    user.use_samples()
    page = user.compare_tab().page
    user.until(lambda: user.document.jobs.is_idle and user.document.outputs.survey)
    assert not user.document.outputs.failure
    return page


def test_a_language_model_shows_its_tokens_and_continues_a_prompt(user, tmp_path):
    model, tokenizer, text = tiny.write_files(
        tmp_path, tiny.cached_decoder(), tiny.decoder_tokenizer(), tiny.corpus(5)
    )
    user.open(model)
    user.document.set_recipe(Recipe(weight_type="int4"), "Four bits")
    dialog = user.drop(text)
    user.until_it_says(dialog, "Which tokenizer does the model use?")
    user.drop(tokenizer)
    user.until_it_says(dialog, "3 samples from text.txt")
    words = tiny.corpus(5).split()
    assert [span.text.strip() for span in dialog.findChild(ProseView).part.spans] == words[:49]

    page = shown_on_its_page(user)
    prose, start = page.stage.widgets[0], 49 * user.document.outputs.answer.shown.position
    assert prose.page.toPlainText().split() == words[start + 1 : start + 49]
    assert [span.is_muted for span in prose.part.spans] == [True] * 32 + [False] * 16
    assert max(span.heat for span in prose.part.spans) > 0.3 and "top-1 agreement" in user.texts(page)
    user.document.outputs.look_at(choice=1)
    user.until(lambda: user.document.outputs.answer.view.choice == 1)
    moved = [float(row[-1]) for row in page.stage.widgets[0].part.rows]
    assert len(moved) == 16 and moved == sorted(moved, reverse=True)

    user.bot.keyClicks(page.prompt.prompt, " ".join(words[:20]))
    user.bot.keyClick(page.prompt.prompt, Qt.Key.Key_Return)
    user.until(lambda: user.document.outputs.continuations.written)
    ours, theirs = (side.page.toPlainText().split() for side in page.prompt.sides)
    ids = np.array([[tiny.SPECIALS + tiny.WORDS.index(word) for word in ours]])
    assert len(ours) == tiny.CACHE + 1 and ours[:20] == theirs[:20] == words[:20]
    assert (tiny.reference_logits(ids)[0, 19:-1].argmax(1) == ids[0, 20:]).all()
    assert ("the same" in page.prompt.sides[1].part.title) == (ours == theirs)


def test_an_embedding_s_neighbours_are_shown_as_their_texts(user, tmp_path):
    lines = [f"<b>{line}" for line in tiny.sentences(12)]
    model, tokenizer, text = tiny.write_files(tmp_path, tiny.encoder(), tiny.encoder_tokenizer(), lines)
    user.open(model)
    user.drop(tokenizer, text)
    page = shown_on_its_page(user)
    shown = [tile.sketch.words for tile in page.stage.widgets[0].part.tiles]
    assert shown[0] == lines[user.document.outputs.answer.shown.position] and set(shown) < set(lines)
    assert not page.prompt.isVisible()
    tiles = page.stage.widgets[0]
    places, second = tiles.places(), tiles.part.tiles[2].position
    assert {place.width() for place in places} == {tiles.width()} and places[
        -1
    ].bottom() <= tiles.height() + 1
    user.bot.mouseClick(tiles, LEFT, pos=places[2].center().toPoint())
    user.until(lambda: user.document.outputs.answer.shown.position == second)
