PYTHON ?= python3
BIN := .venv/bin
# uv finds or fetches the Python of .python-version. Where it is missing, any Python can install it.
UV ?= $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: demo quick test test-package test-plugin lint plugin

demo: .venv/installed
	$(BIN)/rsgeo map examples/itaipu.tif --classes examples/classes.txt --labels examples/points.geojson --overwrite

quick: .venv/installed
	$(BIN)/pytest -m 'not slow'

# The plugin's tests spend much of their time waiting for QGIS, so they run beside the others.
test: demo
	$(MAKE) --jobs 2 --keep-going test-package test-plugin

test-package: .venv/installed
	$(BIN)/pytest --ignore tests/qgis_plugin

test-plugin: .venv/installed
	$(BIN)/pytest tests/qgis_plugin

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

plugin: | $(UV)
	UV=$(abspath $(UV)) $(UV) run --no-project plugins/build_zip.py

.venv/installed: pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --editable '.[cluster]' --group dev
	touch $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet uv
