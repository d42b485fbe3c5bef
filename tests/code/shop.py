"""A small project whose code changes under its memories."""

import subprocess

from tests.repositories import git, repository

TAX = """RATES = {"de": 19, "fr": 20}


def compute_vat(amount, country):
    rate = RATES[country]
    return round(amount * rate / 100, 2)


def is_exempt(customer):
    return customer.kind in ("charity", "embassy") and customer.has_certificate
"""
CART = (
    "class ShoppingCart:\n    def total_price(self):\n        return sum(line.price for line in self.lines)\n"
)


class Shop:
    def __init__(self, folder):
        self.folder = repository(folder)
        self.commit({"src/tax.py": TAX, "src/cart.py": CART})

    def git(self, *arguments):
        git(self.folder, *arguments)

    def write(self, files):
        """Write each file, or delete it if its text is None."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text, encoding="utf-8")

    def commit(self, files):
        """Commit these changes, and return the short hash."""
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "work")
        return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=self.folder, text=True)[:7]
