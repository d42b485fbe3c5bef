"""The long trials, which `scripts/stress` runs. The test suite runs a little of each."""
