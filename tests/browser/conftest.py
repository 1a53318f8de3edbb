import pytest
from pages import running
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture(scope="module")
def demo():
    with running("demo") as address:
        yield address


@pytest.fixture
def page(browser):
    """It fails the test if a script fails, or if anything is refused by the page's security policy."""
    complaints = []
    with browser.new_page() as page:
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        yield page
    # A page may still be loading or refreshing when its test stops the server.
    assert not [text for text in complaints if "net::ERR_CONNECTION" not in text]
