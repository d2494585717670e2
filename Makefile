PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal
KERNEL_TESTS := tests/dc tests/solvers tests/auc tests/models

.PHONY: demo test test-bounds lint

demo: $(VENV)/core.stamp
	$(BIN)/nsopt cv musk1

test: $(VENV)/dev.stamp
	$(PYTEST)

# Kernels check no bounds. Here they do, so that a bad index is an IndexError.
test-bounds: $(VENV)/dev.stamp
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$(CURDIR)/.numba_bounds" $(PYTEST) $(KERNEL_TESTS)

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict nsopt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/core.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/core.stamp
