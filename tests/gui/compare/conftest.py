import pytest

from support.compare_user import CompareUser


@pytest.fixture
def user(qtbot, user):
    return CompareUser(qtbot, user.window)
