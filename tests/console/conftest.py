import pytest
from playwright.sync_api import sync_playwright

from tailrace.sandbox.packages import install
from tests.support import chromium
from tests.support.console import Console


@pytest.fixture(scope="module")
def browser(postgres):
    """Playwright keeps an event loop running, under which no server could be installed. So it is short-lived."""
    install("openssh", 10)
    with sync_playwright() as playwright:
        yield (started := chromium.launch(playwright))
        started.close()


@pytest.fixture
def new_console(browser, cleanup):
    return lambda tailrace, **options: cleanup.enter_context(Console(browser, tailrace, **options))


@pytest.fixture
def console(rig, new_console):
    return new_console(rig.tailrace)
