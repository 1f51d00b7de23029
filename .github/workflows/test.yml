name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash  # which stops at the first failure, on Windows too

env:
  IMGCLS_CACHE_DIR: ${{ github.workspace }}/.imgcls_cache

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: make lint

  # Windows has no make, so these steps are spelt out. Tests that need an extra skip here.
  systems:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11"}
          - {os: ubuntu-24.04-arm, python: "3.12"}
          - {os: macos-latest, python: "3.13"}
          - {os: windows-latest, python: "3.12"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: python -m pip install --editable ".[dev]"
      - uses: ./.github/actions/cifar10
      - name: Run the main commands
        run: |
          imgcls bench digits
          imgcls crossval knn
          imgcls eval --min-accuracy 0.282
          imgcls report
          imgcls export knn "$RUNNER_TEMP/model.onnx"
      - run: python -m pytest
        env:
          PYTHONUTF8: "1"  # for the tests' own files; the commands above must do without

  # With every extra, a test that lacks something fails instead of skipping.
  # Once a week, it runs on the newest Python and the newest release of each dependency, past our upper bounds.
  extras:
    name: ${{ github.event_name == 'schedule' && 'newest' || 'extras' }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ github.event_name == 'schedule' && '3.x' || '3.12' }}
          check-latest: true
      - name: Install PyTorch without its GPU libraries, which would fill the disk
        run: python -m pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: python -m pip install --editable ".[dev,embed,cluster]"
      - if: github.event_name == 'schedule'
        run: python -m pip install --upgrade --upgrade-strategy eager numba
      - run: python -m pip list
      - uses: ./.github/actions/cifar10
      - run: python -m pytest
        env:
          IMGCLS_TEST_ALL: "1"
