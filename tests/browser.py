"""A page in headless Chromium that reaches only files and this machine's own servers."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
LOCAL = ("http://127.0.0.1:", "file:")

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@contextmanager
def open_page(width=1366, height=768):
    """A new browser's page of this size, in pixels. Only one can be open at a time."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.route("**/*", lambda route: route.continue_() if route.request.url.startswith(LOCAL) else route.abort())
        try:
            yield page
        finally:
            browser.close()
