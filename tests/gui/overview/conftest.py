import pytest


@pytest.fixture
def starting_tab():
    return None


@pytest.fixture
def tab(user):
    assert user.window.tabs.current.title == "Overview"
    return user.window.tabs.show_tab("Overview")
