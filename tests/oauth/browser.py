"""Stands in for a person at a browser, on the provider's development pages. Usage: NAME URL."""

import re
import sys

import httpx


def log_in(name, url):
    """Log in and consent, or refuse to if the name is "nobody". Return the last page."""
    with httpx.Client(follow_redirects=True, timeout=30) as browser:
        page = browser.get(url)
        while form := re.search(r'name="prompt" value="(\w+)"', page.text):
            if name == "nobody":
                return browser.get(f"{page.url}/abort")
            page = browser.post(page.url, data={"prompt": form[1], "login": name, "password": "any"})
        return page


if __name__ == "__main__":
    log_in(*sys.argv[1:])
