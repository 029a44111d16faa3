PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
INSTALL ?= $(BIN)/python -m pip install

.PHONY: install demo test test-oldest lint docs gpu-check

demo: $(INSTALLED)
	$(BIN)/pytest --model=HuggingFaceTB/SmolVLM-256M-Instruct --thresholds=fixtures/demo.toml $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist=worksteal $(ARGS)

# The oldest that pyproject.toml allows. They go in front of the installed ones.
test-oldest: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --upgrade --target $(VENV)/oldest pytest==8.2.0 pytest-xdist==3.6.1 syrupy==5.0.0
	PYTHONPATH=$(abspath $(VENV))/oldest $(BIN)/python -m pytest -n 2 --dist=worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict --quiet --site-dir build/site

gpu-check: $(INSTALLED)
	$(BIN)/python -m bench.gpu_check $(ARGS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --quiet --editable ".[dev]"
	touch $@
