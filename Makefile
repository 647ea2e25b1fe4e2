PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
UV_VERSION := 0.14.0
# --inexact keeps uv itself, and whatever a fuller target installed before.
SYNC := UV_PROJECT_ENVIRONMENT=$(VENV) $(BIN)/uv sync --frozen --inexact --quiet --compile-bytecode --python $(BIN)/python

.PHONY: run install test lint openapi lock

run: $(BIN)/uv
	@$(SYNC) --no-default-groups
	@exec $(BIN)/pcaserve serve

install: $(BIN)/uv
	@$(SYNC) --all-extras

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/uv lock --check --quiet
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: install
	$(BIN)/pcaserve openapi > openapi/openapi.json

lock: $(BIN)/uv
	$(BIN)/uv lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("pcaserve needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	@echo "Setting up $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
