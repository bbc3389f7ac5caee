PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
BOUNDS ?= tests/data tests/families tests/kernels tests/storage tests/uncertainty tests/test_cases.py tests/test_invariants.py

.PHONY: demo test lint notebooks bounds wheel manual

demo: $(VENV)/.main
	$(BIN)/bayesnb compare iris
	$(BIN)/bayesnb compare digits --cv 5

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

notebooks: $(VENV)/.dev
	$(BIN)/pytest -n 2 -m notebooks

# Numba's cache does not know about bounds checks, so this run gets its own.
bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(VENV)/bounds $(BIN)/pytest -n 2 --dist worksteal $(BOUNDS)

manual: $(VENV)/.manual
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/manual
	@echo Open build/manual/docs/index.html

wheel: $(VENV)/.dev
	.ci/check-wheel $(BIN)/python

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.main: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.dev $(VENV)/.manual: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
