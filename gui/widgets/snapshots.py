"""A plot as it is on show, with its legend, as an image or as SVG."""

from PySide6.QtCore import QBuffer, QIODevice, QPoint, QRect, QSize
from PySide6.QtGui import QImage, QPainter, QRegion
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QWidget

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Graphic

_SCALE, _GAP = 2, 12


def as_image(graphic: Graphic) -> QImage:
    image = QImage(_size(graphic) * _SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_SCALE)
    with QPainter(image) as painter:
        _paint(painter, graphic)
    return image


def as_png(graphic: Graphic) -> bytes:
    content = _buffer()
    as_image(graphic).save(content, "PNG")  # type: ignore[call-overload]
    return bytes(content.data().data())


def as_svg(graphic: Graphic) -> bytes:
    content, size = _buffer(), _size(graphic)
    drawing = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The tiny profile cannot clip.
    drawing.setOutputDevice(content)
    drawing.setResolution(graphic.logicalDpiX())
    drawing.setSize(size)
    drawing.setViewBox(QRect(QPoint(), size))
    drawing.setTitle(graphic.accessibleName())
    drawing.setDescription("Drawn by Quantscope")
    with QPainter(drawing) as painter:
        _paint(painter, graphic)
    return bytes(content.data().data())


def _buffer() -> QBuffer:
    content = QBuffer()
    content.open(QIODevice.OpenModeFlag.WriteOnly)
    return content


def _size(graphic: Graphic) -> QSize:
    return graphic.size() + QSize(0, max((key.height() + _GAP // 2 for key in graphic.legend()), default=0))


def _paint(painter: QPainter, graphic: Graphic) -> None:
    painter.fillRect(QRect(QPoint(), _size(graphic)), theme.current().canvas)
    places: list[tuple[QWidget, QPoint]] = [(graphic, QPoint())]
    left = _GAP
    for key in graphic.legend():
        places.append((key, QPoint(left, graphic.height())))
        left += key.width() + _GAP
    for widget, place in places:
        widget.render(painter, place, QRegion(), QWidget.RenderFlag.DrawChildren)
