# This workflow has not run yet: the project has no GitHub repository.
name: Checks

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint test EXTRAS=dev,studies,tensorflow

  pip-alone:
    name: From a wheel on ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'macOS'
        run: brew install libomp
      - name: Install, with no compiler
        run: |
          python -m pip wheel --no-deps --wheel-dir dist .
          python -m pip install --only-binary :all: --constraint constraints.txt dist/*.whl
      - name: From recordings to verified firmware
        run: |
          cd "$RUNNER_TEMP"
          bash "$GITHUB_WORKSPACE/scripts/smoke.sh"
