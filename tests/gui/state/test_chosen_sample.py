import numpy as np
import pytest

IMAGES = np.random.default_rng(0).random((60, 8, 8, 3), np.float32)


@pytest.fixture
def chosen(user, cnn, tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)
    user.document.sample_sets.load({"evaluation": tmp_path / "images.npy"})
    user.settle()
    return user.document.chosen_sample


def test_steps_go_round_the_loaded_samples(user, chosen):
    for distance, position in ((1, 0), (1, 1), (-2, 59), (1, 0), (45, 45)):
        chosen.step(distance)
        user.settle()
        assert chosen.position == position and np.array_equal(chosen.sample.inputs[0][0], IMAGES[position])


def test_quick_steps_all_count(user, chosen):
    for _ in range(20):
        chosen.step(1)
    user.settle()
    assert chosen.position == 19


def test_stepping_goes_on_from_a_sample_that_was_chosen_elsewhere(user, chosen, qtbot):
    sample = list(chosen.samples)[41]
    with qtbot.waitSignal(chosen.changed):
        chosen.choose(sample)
    assert chosen.sample is sample and chosen.position is None
    chosen.step(-1)
    user.settle()
    assert chosen.position == 40
    chosen.choose(sample._replace(inputs=(sample.inputs[0] / 2,)))
    chosen.step(1)
    user.settle()
    assert chosen.position == 0


def test_the_choice_goes_with_its_samples_and_its_model(user, chosen, cnn):
    sample = next(iter(chosen.samples))
    chosen.choose(sample)
    user.document.sample_sets.remove(["evaluation"])
    assert chosen.sample is None
    chosen.choose(sample)
    user.open(cnn)
    assert chosen.sample is None
