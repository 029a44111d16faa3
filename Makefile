PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint

demo: $(INSTALLED)
	$(BIN)/pytest --model=HuggingFaceTB/SmolVLM-256M-Instruct --thresholds=fixtures/demo.toml $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist=worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
