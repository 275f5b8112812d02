"""The part of a caption that says what a plot's figure was measured on."""

from quantscope.gui.state.plot_figures import PlotFigures
from quantscope.quant.base import text


def measured_remarks(figures: PlotFigures) -> list[str]:
    found, stored = figures.distribution, figures.stored
    remarks = [f"{figures.count:,} passes of its loop"] if figures.count > 1 else []
    if found and found.sqnr_db is not None:
        source = " with earlier layers' errors" if stored and stored.measured and figures.scope else ""
        remarks.append(f"signal to noise {text.decibels(found.sqnr_db)}{source}")
    return remarks
