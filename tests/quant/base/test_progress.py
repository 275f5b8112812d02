import pytest

from quantscope.quant.base.progress import Progress, time_left


def test_steady_progress_never_goes_back():
    seen = []
    progress = Progress(lambda _activity, fraction: seen.append(fraction)).steady(0.5)
    for step in [("a", 0), ("a", 1), ("b", 0), ("b", 0.5), ("b", 0), ("b", 1)]:
        progress.report(*step)
    assert seen == pytest.approx([0, 0.5, 0.5, 0.625, 0.625, 0.8125])


def test_a_part_fills_its_span():
    seen = []
    Progress(lambda _activity, fraction: seen.append(fraction)).part(0.2, 0.6).report("a", 0.5)
    assert seen == pytest.approx([0.4])


@pytest.mark.parametrize(
    ("seconds", "fraction", "said"),
    [(1, 0.5, ""), (60, 0.01, ""), (12, 0.5, "about 15 s left"), (60, 0.25, "about 3 min left")],
)
def test_the_time_left_is_told_once_it_can_be_guessed(seconds, fraction, said):
    assert time_left(seconds, fraction) == said
