PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
NODE_MODULES := node_modules/.package-lock.json
VENDOR := spatialtests/reporting/page/vendor
INSTALL ?= $(BIN)/python -m pip install

.PHONY: install demo test test-oldest lint docs gpu-check vendor

demo: $(INSTALLED)
	$(BIN)/pytest --model=HuggingFaceTB/SmolVLM-256M-Instruct --thresholds=fixtures/demo.toml $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist=worksteal $(ARGS)

# The oldest that pyproject.toml allows. They go in front of the installed ones.
test-oldest: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --upgrade --target $(VENV)/oldest pytest==8.2.0 pytest-xdist==3.6.1 syrupy==5.0.0
	PYTHONPATH=$(abspath $(VENV))/oldest $(BIN)/python -m pytest -n 2 --dist=worksteal $(ARGS)

lint: $(INSTALLED) $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict --quiet --site-dir build/site

gpu-check: $(INSTALLED)
	$(BIN)/python -m bench.gpu_check $(ARGS)

# Copies the libraries that report.html bundles, at the versions in package.json.
vendor: $(NODE_MODULES)
	cp node_modules/preact/dist/preact.mjs $(VENDOR)/preact.js
	cp node_modules/preact/hooks/dist/hooks.mjs $(VENDOR)/hooks.js
	cp node_modules/preact/LICENSE $(VENDOR)/preact.LICENSE
	cp node_modules/htm/dist/htm.mjs $(VENDOR)/htm.js
	cp node_modules/htm/LICENSE $(VENDOR)/htm.LICENSE
	cp node_modules/@panzoom/panzoom/dist/panzoom.es.js $(VENDOR)/panzoom.js
	cp node_modules/@panzoom/panzoom/MIT-License.txt $(VENDOR)/panzoom.LICENSE

$(NODE_MODULES): package-lock.json
	npm ci --silent

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --quiet --editable ".[dev]"
	touch $@
