PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

test: $(VENV)/installed
	$(BIN)/pytest --numprocesses auto

lint: $(VENV)/installed
	mkdir -p build/lint/quantscope
	for folder in gui quant resources schema; do ln -sfn ../../../$$folder build/lint/quantscope/$$folder; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/lint $(BIN)/lint-imports
