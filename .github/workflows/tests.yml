name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: make lint
      - run: .venv/bin/mypy --platform win32
      - run: .venv/bin/mypy --platform darwin

  test:
    strategy:
      fail-fast: false
      matrix:
        # LiteRT has no build for Intel Macs; macos-latest is Apple silicon.
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - if: runner.os == 'Linux'
        run: .ci/qt-libraries offscreen
      - run: python -m pip install --editable ".[dev]"
      - run: quantscope quantize resources/digits.tflite --dry-run
      # The sweeps of public models skip themselves, since no shared folder lies beside the checkout.
      - run: python -m pytest --numprocesses auto
