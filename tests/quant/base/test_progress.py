import pytest

from quantscope.quant.base.progress import Progress


def test_steady_progress_never_goes_back():
    seen = []
    progress = Progress(lambda _activity, fraction: seen.append(fraction)).steady(0.5)
    for step in [("a", 0), ("a", 1), ("b", 0), ("b", 0.5), ("b", 0), ("b", 1)]:
        progress.report(*step)
    assert seen == pytest.approx([0, 0.5, 0.5, 0.625, 0.625, 0.8125])
