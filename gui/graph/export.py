"""Writes a whole scene as a PNG or SVG picture."""

import math
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QRectF, QSize
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from quantscope.gui.graph.legend import legend_height, paint_legend
from quantscope.gui.graph.painting import paint_cards
from quantscope.gui.graph.scene import Highlight, Scene
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.output import staged

_MARGIN, _NARROWEST = 24, 360
_MOST_PIXELS, _STRIP = 80e6, 256
_SCALES = (2.0, 1.5, 1.0, 0.75)  # the last can just be read


def export_picture(scene: Scene, path: Path, progress: Progress = SILENT) -> Path:
    """The suffix chooses the format. Raises QuantscopeError."""
    suffix = path.suffix.lower()
    if suffix not in (".png", ".svg"):
        raise QuantscopeError(
            f"Cannot export the graph as {path.name}: use a name that ends in .png or .svg."
        )
    scene = replace(scene, highlight=Highlight(), marked=frozenset(), matches=frozenset())
    left, top, right, bottom = scene.diagram.bounds
    width = math.ceil(max(right - left + 2 * _MARGIN, _NARROWEST))
    legend = legend_height(scene, width) if scene.shading.overlay else 0
    size = QSize(width, math.ceil(bottom - top) + 2 * _MARGIN + legend)
    left, top = round((left + right - width) / 2), top - _MARGIN - legend

    def paint(painter: QPainter) -> None:
        paint_cards(
            painter,
            scene,
            (left, top, left + width, top + size.height()),
            1,
            detailed=True,
            progress=progress,
        )
        if legend:
            paint_legend(painter, scene, width)

    content = QBuffer()
    content.open(QIODevice.OpenModeFlag.WriteOnly)
    if suffix == ".svg":
        drawing = QSvgGenerator()
        drawing.setOutputDevice(content)
        drawing.setResolution(96)
        drawing.setSize(size)
        drawing.setViewBox(QRectF(0, 0, width, size.height()))
        drawing.setTitle("Model graph")
        drawing.setDescription("Drawn by Quantscope")
        with QPainter(drawing) as painter:
            painter.fillRect(drawing.viewBoxF(), scene.shading.theme.canvas)
            paint(painter)
    else:
        scale = next((s for s in _SCALES if width * size.height() * s * s <= _MOST_PIXELS), None)
        image = QImage(size * scale, QImage.Format.Format_RGB32) if scale else QImage()
        if scale is None or image.isNull():
            raise QuantscopeError(
                f"At {width:,} × {size.height():,} pixels this graph is too large for a PNG picture. "
                "Export it as SVG."
            )
        with QPainter(image) as painter:
            for row in range(0, image.height(), _STRIP):  # in one call it would hold up the window
                painter.fillRect(0, row, image.width(), _STRIP, scene.shading.theme.canvas)
            painter.scale(scale, scale)
            paint(painter)
        if not image.save(content, "PNG"):  # type: ignore[call-overload]
            raise QuantscopeError(f"Cannot encode {path.name} as PNG. Export it as SVG.")
    progress.check()
    with staged(path) as draft:
        draft.write_bytes(content.data().data())
    return path
