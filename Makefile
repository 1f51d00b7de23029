PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
IMGCLS := $(BIN)/imgcls
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.DEFAULT_GOAL := help
.PHONY: help demo test lint cifar10 smoke reproduce bench docs download
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.base ## Cross-validate, evaluate, benchmark and report on the built-in digits
	$(IMGCLS) bench digits
	$(IMGCLS) crossval digits
	$(IMGCLS) eval
	$(IMGCLS) report

test: $(VENV)/.dev ## Run the tests; those that need CIFAR-10, an extra or Chromium skip without it
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

download: $(VENV)/.base ## Fetch CIFAR-10 if it is missing; CIFAR10_FROM=path names a local copy
	$(IMGCLS) download cifar10 $(if $(CIFAR10_FROM),--from "$(CIFAR10_FROM)")

cifar10: download ## Reproduce the k-NN tables on CIFAR-10
	$(IMGCLS) crossval knn
	$(IMGCLS) eval
	$(IMGCLS) train knn-full
	$(IMGCLS) eval
	$(IMGCLS) train knn-full --set model.metric=l1
	$(IMGCLS) eval
	$(IMGCLS) bench knn

smoke: download ## Run the main commands on 5,000 / 500 CIFAR-10 images
	$(IMGCLS) train knn
	$(IMGCLS) crossval knn
	$(IMGCLS) eval --min-accuracy 0.282
	$(IMGCLS) report
	$(IMGCLS) bench knn

reproduce: download ## Train and score the CIFAR-10 presets beside the published results; PRESETS=... picks some
	$(BIN)/python -m benchmarks.reproduce $(PRESETS)

bench: download $(VENV)/.bench ## Time imgcls beside its peers; SUITES=... picks some
	$(IMGCLS) download fashion-mnist $(if $(FASHION_MNIST_FROM),--from "$(FASHION_MNIST_FROM)")
	$(BIN)/python -m benchmarks $(SUITES)

docs: $(VENV)/.base ## Write the config and CLI references again from the code
	$(BIN)/python -m docs.references

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "imgcls needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(PIP) --editable ".[$*]"
	@touch $@ $(VENV)/.base
