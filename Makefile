PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)-oldest
# Where the benchmarks find their data: see docs/benchmarks.md.
DATA ?= data

.PHONY: demo test test-oldest quality speed

demo: $(VENV)/has-base
	$(BIN)/wonted demo

test: $(VENV)/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# What needs no extra, on the oldest release of each dependency that pyproject.toml allows.
# Those releases have wheels for Python 3.11 and 3.12.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/pip install --quiet --editable . \
		httpx hypothesis openpyxl polars pytest scikit-learn \
		$$(sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml)
	$(OLDEST)/bin/python -m pytest -p tests.oldest

quality: $(VENV)/has-peers
	$(BIN)/python -m benchmarks.quality $(DATA)

speed: $(VENV)/has-peers
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-test: EXTRAS = [torch,serve,fleet,sklearn,test]
$(VENV)/has-peers: EXTRAS = [peers]
$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS)'
	touch $@
