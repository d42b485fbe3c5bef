name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11"]
        include:
          - os: ubuntu-latest
            python: "3.14"
    defaults:
      run:
        shell: bash # Git Bash on Windows
    env:
      PYTHON: python
      # With CI=true, the tests that need the public data sets fail without them, instead of being skipped.
      CI: "false"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Keep the embedding models between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: models-${{ runner.os }}-${{ hashFiles('trinitas/embedding/model_files.py') }}
      - run: scripts/check
      - run: scripts/test -m ""
        if: ${{ !cancelled() }}
      - run: scripts/suite wheel
        if: ${{ !cancelled() }}
