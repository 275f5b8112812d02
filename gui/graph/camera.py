"""Which part of a diagram is in view, and how large."""

from dataclasses import dataclass, field

from PySide6.QtCore import QPointF, QSizeF

from quantscope.gui.graph.diagram import Box

MARGIN = 28  # pixels kept free above the start of the graph, and around something scrolled into view
_FIT_MARGIN = 14
_LARGEST_ZOOM = 4.0


def room_in(size: QSizeF) -> tuple[int, int]:
    """What a graph that is fitted to a view of this size may fill."""
    width, height = (max(round(side) - 2 * _FIT_MARGIN, MARGIN) for side in (size.width(), size.height()))
    return width, height


@dataclass
class Camera:
    bounds: Box = (0, 0, 0, 0)
    size: QSizeF = field(default_factory=lambda: QSizeF(1, 1))
    zoom: float = 1.0
    x: float = 0.0  # the diagram's point at the middle of the top border: it stays put as the view resizes
    y: float = 0.0

    @property
    def area(self) -> Box:
        zoom = self.zoom  # whole pixels keep lines sharp, and text from trembling in a drag
        left, top = round(self.x * zoom - self.size.width() / 2) / zoom, round(self.y * zoom) / zoom
        return left, top, left + self.size.width() / zoom, top + self.size.height() / zoom

    @property
    def middle(self) -> QPointF:
        return QPointF(self.size.width() / 2, self.size.height() / 2)

    def to_diagram(self, point: QPointF) -> QPointF:
        return point / self.zoom + QPointF(*self.area[:2])

    def to_view(self, point: QPointF) -> QPointF:
        return (point - QPointF(*self.area[:2])) * self.zoom

    def pan(self, right: float, down: float) -> None:
        """By pixels. The middle of the view stays over the graph, so that it cannot be lost."""
        left, top, far_right, bottom = self.bounds
        width, height = self.size.width() / self.zoom, self.size.height() / self.zoom
        self.x = min(max(self.x + right / self.zoom, left - width / 3), far_right + width / 3)
        self.y = min(max(self.y + down / self.zoom, top - height * 2 / 3), bottom - height / 3)

    def centre_on(self, point: QPointF) -> None:
        self.x, self.y = point.x(), point.y() - self.size.height() / 2 / self.zoom
        self.pan(0, 0)

    def zoom_to(self, zoom: float, fixed: QPointF) -> None:
        """Keeps what is at the view's point `fixed` where it is."""
        before, self.zoom = self.zoom, min(max(zoom, min(self._fitting_zoom(), 0.2)), _LARGEST_ZOOM)
        change = 1 / before - 1 / self.zoom
        self.x += (fixed.x() - self.size.width() / 2) * change
        self.y += fixed.y() * change
        self.pan(0, 0)

    def _fitting_zoom(self) -> float:
        left, top, right, bottom = self.bounds
        width, height = room_in(self.size)
        return min(width / max(right - left, 1), height / max(bottom - top, 1))

    def fit(self) -> None:
        left, top, right, bottom = self.bounds
        self.zoom = min(self._fitting_zoom(), 1.0)
        self.centre_on(QPointF((left + right) / 2, (top + bottom) / 2))

    def open_at(self, first: Box, nearby: Box, least_zoom: float) -> None:
        """The whole graph if it can be read so; else its start at full size, with what follows it centred."""
        if self._fitting_zoom() >= least_zoom:
            self.fit()
            return
        self.zoom, self.x, self.y = 1.0, (nearby[0] + nearby[2]) / 2, first[1] - MARGIN
        slack = max(0.0, (self.size.width() - (first[2] - first[0])) / 2 - 3 * MARGIN)
        centre = (first[0] + first[2]) / 2
        self.x = min(max(self.x, centre - slack), centre + slack)

    def reveal_frame(self, box: Box) -> None:
        """Scrolls until all of a large box is in view or, if it is too large, its top and its middle."""
        left, top, right, bottom = (self.zoom * (a - b) for a, b in zip(box, self.area, strict=True))
        across = (left + right) / 2 if left < 0 or right > 0 else 0
        self.pan(across, min(top - MARGIN / 2, max(bottom + MARGIN, 0)))

    def shows(self, box: Box) -> bool:
        left, top, right, bottom = self.area
        return left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom

    def reveal(self, box: Box) -> None:
        """Scrolls no more than needed to something close by, and centres something far away."""
        if self.shows(box):
            return
        left, top, right, bottom = (self.zoom * (a - b) for a, b in zip(box, self.area, strict=True))
        across = min(left - MARGIN, 0) or max(right + 4 * MARGIN, 0)
        down = min(top - MARGIN, 0) or max(bottom + MARGIN, 0)
        self.pan(across, down)
        if abs(across) > self.size.width() / 2 or abs(down) > self.size.height() / 3 or not self.shows(box):
            self.centre_on(QPointF((box[0] + box[2]) / 2, (box[1] + box[3]) / 2))
