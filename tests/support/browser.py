"""A page in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import need

expect.set_options(timeout=60_000)


@contextmanager
def browser_page(**context):
    """Fails if a script breaks or the content security policy blocks anything."""
    program, faults = need("chromium"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_context(**context).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        yield page
        browser.close()
    assert not faults
