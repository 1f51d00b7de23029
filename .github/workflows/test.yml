name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11"}
          - {os: ubuntu-24.04-arm, python: "3.12"}
          - {os: macos-latest, python: "3.13"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      IMGCLS_CACHE_DIR: ${{ github.workspace }}/.imgcls_cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: pyproject.toml
      - name: Keep CIFAR-10 between runs
        uses: actions/cache@v4
        with:
          path: .imgcls_cache/datasets
          key: cifar10-${{ hashFiles('imgcls/cache.py', 'imgcls/data/public.py') }}
      - run: make download
      - run: make test
      - run: make smoke
