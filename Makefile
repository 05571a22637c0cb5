PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[cluster,dev]"
	touch $@

demo: .venv/installed
	for crop in blueberry pineapple; do \
	  $(BIN)/agricount detect sample_flights/$$crop --crop $$crop \
	    --blocks sample_flights/$$crop/blocks.geojson -o demo/$$crop.gpkg && \
	  $(BIN)/agricount yield --density demo/$$crop.gpkg || exit 1; \
	done

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
