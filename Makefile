# Each target installs what it needs into .venv, and rebuilds the core when the Rust changes.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

# PyO3 would otherwise rebuild whenever cargo and maturin found different interpreters.
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test lint bench clean

demo: $(VENV)/dtrs.stamp $(VENV)/cli.stamp
	$(BIN)/python examples/demo.py
	$(BIN)/python examples/command_line.py

test: $(VENV)/dtrs.stamp $(VENV)/test.stamp
	cargo test --locked -p dtrs-core
	$(BIN)/python -m tests.sklearn_suite tree forest adaboost boosting
	$(BIN)/python -m pytest

lint: $(VENV)/dtrs.stamp $(VENV)/lint.stamp
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml dtrs._native

# For example: make bench ARGS="predict --dtrs-only"
bench: $(VENV)/dtrs.stamp $(VENV)/bench.stamp
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) target dist python/dtrs/_native.*.so

$(VENV)/tools.stamp:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1' 'maturin>=1.9.3,<2'
	touch $@

$(VENV)/dtrs.stamp: $(VENV)/tools.stamp pyproject.toml $(RUST_SOURCES)
	env -u CONDA_PREFIX VIRTUAL_ENV="$(abspath $(VENV))" $(BIN)/maturin develop --release --locked
	touch $@

# The other stamps are named after the dependency groups in pyproject.toml.
$(VENV)/%.stamp: $(VENV)/tools.stamp pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
