import pytest
from playwright.sync_api import sync_playwright

from tests.dashboard.browsing import Tab, launch


# Not for the session: while Playwright runs, its event loop stops other tests from starting one.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


# Asking for start_server makes the tabs close before their servers end.
@pytest.fixture
def open_tab(browser, start_server):
    """Opens a tab on a server. The test fails on any error in it but the given 4xx statuses."""
    opened = []

    def open_(server, refusals=()):
        opened.append((Tab(browser, server.url), set(refusals)))
        return opened[-1][0]

    yield open_
    for tab, refusals in opened:
        tab.page.close()
        assert tab.faults == []
        assert tab.foreign_addresses() == []
        assert set(tab.refusals) == refusals


@pytest.fixture
def tab(open_tab, server):
    return open_tab(server)
