# Builds every wheel on Linux, and tests each on the system that it is for.
name: Wheels

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make wheels
      - run: .venv/bin/python -m wheel_build.inspection dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        system: [windows-2025, macos-15, macos-15-intel, ubuntu-24.04, ubuntu-24.04-arm]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Install the wheel that pip takes for this system
        run: |
          python -m pip download --no-index --no-deps --only-binary :all: --find-links dist --dest chosen swiftcluster
          wheels=(chosen/*.whl)
          python -m pip install "${wheels[0]}[test]"
      - name: Test it, with src off the path
        run: python -m pytest -o pythonpath=. --numprocesses auto --dist loadfile tests
      - name: Test the baseline tier
        run: python -m pytest -o pythonpath=. -m conformance tests
        env:
          SWIFTCLUSTER_CPU: generic
