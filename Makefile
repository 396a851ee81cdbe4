PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup demo test bench reference

setup: .venv/installed

.venv/installed: pyproject.toml .python-version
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
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

BENCHMARKS ?= classical on_the_fly kornia_branch fid dcgan_step synthesis shapes gpu scale growth commands view busy

bench: setup
	mkdir -p runs
	rm -f runs/bench.md
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py >> runs/bench.md || exit; done
	cat runs/bench.md

reference: setup
	$(BIN)/python tools/reference.py
