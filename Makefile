# Needs only Python 3.15+ and make. Everything else, the C compiler too, is installed into .venv.
# Only `make lint` needs cppcheck too.
# On Windows, run it from a POSIX shell such as Git Bash.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
WORKERS ?= 2
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
C_WARNINGS := -std=c99 -Wall -Wextra -Wconversion -Wpedantic -Werror

.PHONY: demo test lint wheels clean

demo: .venv/installed
	$(BIN)/harklet demo --output build/demo

test: .venv/installed-test
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder -ra $(PYTEST_FLAGS)

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/lint_c.py
	rm -rf build/lint
	$(BIN)/harklet export ready --name kws -o build/lint/kws
	$(BIN)/python -m ziglang cc $(C_WARNINGS) -c build/lint/kws/src/kws.c -o build/lint/kws.o

# Checks that every dependency has a wheel for these platforms, so that installing there needs no compiler.
wheels: .venv/installed-test
	for platform in x86_64-pc-windows-msvc aarch64-apple-darwin aarch64-manylinux_2_28; do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile --quiet pyproject.toml --only-binary :all: \
			--python-version 3.15 --python-platform $$platform >/dev/null || exit; \
	done

clean:
	rm -rf .venv build

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Harklet needs Python 3.15+: try make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-test: .venv/installed
	$(INSTALL) '.[test]'
	touch $@
