PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PLAIN := $(VENV)/plain

.PHONY: install demo test test-plain lint format

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

# What a user gets without extras: built as a wheel, so that a file left out of it is noticed.
$(PLAIN)/.installed: pyproject.toml constraints.txt $(shell find src -type f -not -name '*.pyc')
	$(PYTHON) -m venv $(PLAIN)
	$(PLAIN)/bin/pip install --quiet -c constraints.txt .
	touch $@

demo: $(PLAIN)/.installed
	$(PLAIN)/bin/toolkeep demo

test-plain: $(PLAIN)/.installed
	$(PLAIN)/bin/python tests/plain_install.py

test: install
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
