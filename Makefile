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

# The tests on the oldest release that pyproject.toml allows of each dependency and extra.
# Those releases have wheels for Python 3.11 and 3.12.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/pip install --quiet --editable '.[torch,serve,fleet,sklearn]' \
		axe-playwright-python httpx hypothesis marionette-driver openpyxl playwright polars \
		pytest pytest-xdist \
		$$(sed -n '/^dependencies/,/^test =/p' pyproject.toml | grep -o '[a-z0-9-]*>=[0-9.]*' | tr '>' '=')
	$(OLDEST)/bin/python -m pytest -p tests.oldest --numprocesses 2 --dist loadfile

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
