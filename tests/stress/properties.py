"""Run the property tests on fresh random inputs, with more health checks. Arguments go to pytest."""

import sys

import pytest

if __name__ == "__main__":
    sys.exit(pytest.main(["-n", "2", "-m", "hypothesis", "--hypothesis-profile", "random", *sys.argv[1:]]))
