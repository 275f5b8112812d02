"""These tests follow the manual click by click. `make pictures` runs them to take its screenshots."""

import os
from pathlib import Path

import pytest
from PIL import Image, ImageQt

from quantscope.gui.widgets import appearance

FOLDER = os.environ.get("QUANTSCOPE_PICTURES")


@pytest.fixture
def quality_delay():
    return 0


@pytest.fixture
def starting_tab(qapp):
    if FOLDER:
        appearance.set_up(qapp, "light")


@pytest.fixture
def picture(user):
    """Saves the window, or a part of it, with a palette: that takes a third of the bytes."""

    def take(name, widget=user.window):
        if FOLDER:
            user.qtbot.wait(300)  # some panels paint a moment after their work is done
            user.settle()
            image = ImageQt.fromqpixmap(widget.grab()).convert("RGB")
            image = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
            image.save(Path(FOLDER, f"{name}.png"), optimize=True)

    return take
