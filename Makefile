PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test bench reference

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --editable ".[all,dev]"
	touch $@

demo: setup
	$(BIN)/augforge run demo

test: setup
	tools/programs.sh
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

bench: setup
	$(BIN)/python benchmarks/classical.py
	$(BIN)/python benchmarks/synthesis.py
	$(BIN)/python benchmarks/inspect_scale.py
	$(BIN)/python benchmarks/view.py

reference: setup
	$(BIN)/python tools/reference.py
