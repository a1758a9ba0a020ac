# Each target sets up what it needs in .venv, and rebuilds the native code if that has changed.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := CMakeLists.txt $(wildcard cmake/*) $(shell find native src -name '*.[ch]' -o -name '*.cpp' -o -name '*.pyx' -o -name '*.pxd')
BUILD := --no-build-isolation -Cbuild-dir=build/dev
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: example test bench sanitize lint format wheel

example: $(VENV)/.installed
	$(BIN)/python examples/moments.py

test: $(VENV)/.installed $(VENV)/.group-test
	$(BIN)/python -m pytest -n auto --maxprocesses 8 $(ARGS)

bench: $(VENV)/.installed $(VENV)/.group-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest bench $(ARGS)

sanitize: $(VENV)/.installed $(VENV)/.group-test
	tests/sanitize/run

lint: $(VENV)/.group-lint $(VENV)/.group-build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/cython-lint $(filter %.pyx %.pxd,$(NATIVE))
	$(BIN)/clang-format --dry-run --Werror $(filter %.c %.h %.cpp,$(NATIVE)) tests/sanitize/*.c

format: $(VENV)/.group-lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(filter %.c %.h %.cpp,$(NATIVE)) tests/sanitize/*.c

wheel: $(VENV)/.group-build
	$(BIN)/pip wheel $(BUILD) --no-deps -w dist .

$(VENV)/.installed: $(VENV)/.group-build $(NATIVE)
	$(BIN)/pip install $(BUILD) -e .
	touch $@

$(VENV)/.group-%: pyproject.toml | $(VENV)/.created
	$(BIN)/pip install --quiet --group $*
	touch $@

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@
