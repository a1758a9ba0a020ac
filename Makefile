# Each target sets up what it needs in .venv, and rebuilds the native code if that has changed.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := CMakeLists.txt $(wildcard cmake/*) $(shell find native src -name '*.[ch]' -o -name '*.cpp' -o -name '*.td' -o -name '*.pyx' -o -name '*.px[di]')
# A build folder keeps its toolchain, so the one from conda-forge has its own.
BUILD = '-Cbuild-dir=build/$(if $(MLIRJIT_PROVISION),portable,dev)-{cache_tag}'
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: example test bench bench-quick report docs sanitize lint format wheel

example: $(VENV)/.installed
	$(BIN)/python examples/moments.py

test: $(VENV)/.installed $(VENV)/.group-test
	$(BIN)/python -m pytest -n auto --maxprocesses 8 $(ARGS)

bench: $(VENV)/.installed $(VENV)/.group-bench
	$(BENCH) bench $(ARGS)

bench-quick: $(VENV)/.installed $(VENV)/.group-bench-quick
	$(BENCH) bench/test_batches.py -k unseen --quick $(ARGS)

report:
	$(MAKE) bench ARGS=--write-report

docs: $(VENV)/.installed $(VENV)/.group-test $(VENV)/.group-torch
	$(BIN)/python tests/supported.py

sanitize: $(VENV)/.installed $(VENV)/.group-test
	tests/sanitize/run

lint: $(VENV)/.group-lint $(VENV)/.group-build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-cache
	@# import-linter cannot read Cython, which may import only the lowest layers.
	! grep -nP '(from|import) mlirjit\b(?!\._(errors|base|native))' $(filter %.pyx,$(NATIVE))
	$(BIN)/cython-lint $(filter %.pyx %.pxd %.pxi,$(NATIVE))
	@# Each layer of native/ includes only those below it.
	! grep -rnE '#include "(support|analysis|transforms|targets|compiler)/' native/dialect
	! grep -rnE '#include "(transforms|targets|compiler)/' native/support native/analysis native/upstream
	! grep -rnE '#include "(targets|compiler)/|\bCpu\b' native/transforms
	! grep -rn '#include "compiler/' native/targets
	@# Only a target makes ops of the LLVM dialect.
	! grep -rnE 'LLVM::\w+::create|create\w*<LLVM::' native/dialect native/support native/analysis native/transforms
	$(BIN)/clang-format --dry-run --Werror $(filter %.c %.h %.cpp,$(NATIVE)) tests/sanitize/*.c

format: $(VENV)/.group-lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(filter %.c %.h %.cpp,$(NATIVE)) tests/sanitize/*.c

# Only that toolchain builds for an old glibc.
wheel: export MLIRJIT_PROVISION = 1
wheel: $(VENV)/.group-wheel
	rm -rf build/unrepaired
	$(BIN)/python -m build --no-isolation --sdist
	$(BIN)/python -m build --no-isolation --wheel $(BUILD) -o build/unrepaired
	$(BIN)/auditwheel repair --only-plat --plat manylinux_2_28_$(shell uname -m) -w dist build/unrepaired/*.whl

$(VENV)/.installed: $(VENV)/.group-build $(NATIVE)
	$(BIN)/pip install --no-build-isolation $(BUILD) -e .
	touch $@

$(VENV)/.group-%: pyproject.toml | $(VENV)/.created
	$(BIN)/pip install --quiet --no-compile --group $*
	touch $@

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@
