"""The baseline: a bare PySide6 and pyqtgraph program. Prints the time at which it has painted one plot."""

import json
import os
import time

from PySide6.QtWidgets import QApplication

# isort: split
import pyqtgraph as pg


class Plot(pg.PlotWidget):
    def paintEvent(self, event):
        super().paintEvent(event)
        print(json.dumps({"painted": time.time()}), flush=True)
        os._exit(0)


application = QApplication([])
plot = Plot()
plot.plot([1, 3, 2, 4])
plot.resize(1440, 900)
plot.show()
application.exec()
