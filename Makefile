PYTHON ?= python3
BIN := .venv/bin

.PHONY: run lab test test-lowest lint docs benchmarks

run: .venv/has-app
	$(BIN)/perceptlib $(ARGS)

lab: .venv/has-app
	$(BIN)/perceptlib lab $(ARGS)

# Compile once, before the workers would each do it.
test: .venv/has-test
	$(BIN)/perceptlib warm
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# Every test, with each dependency at the lowest version that pyproject.toml allows.
LOWEST ?= .venv/lowest
test-lowest: $(LOWEST)/is-built
	$(LOWEST)/bin/perceptlib warm
	$(LOWEST)/bin/pytest -n 2 --dist loadfile $(ARGS)

$(LOWEST)/is-built: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -e '.[test]'
	@touch $@

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/has-docs
	rm -rf docs/_build docs/reference/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going docs docs/_build
	@echo "Open docs/_build/index.html"

benchmarks: .venv/has-test .venv/has-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("perceptlib needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-app: pyproject.toml $(wildcard template/*) | $(BIN)/python
	@echo "Installing perceptlib into .venv; the first time takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/has-%: .venv/has-app
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[$*]'
	@touch $@
