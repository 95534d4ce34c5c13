# Photos need ONNX Runtime, which has no build for Python 3.15 yet: hence .python-version.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
# Where the benchmarks find their data: see docs/benchmarks.md.
DATA ?= data

.PHONY: demo test quality speed

demo: $(VENV)/has-base
	$(BIN)/wonted demo

test: $(VENV)/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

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
