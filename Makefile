# Each target installs what it needs into .venv, and rebuilds the core when the Rust changes.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
FLOORS := $(VENV)/floors

RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

# PyO3 would otherwise rebuild whenever cargo and maturin found different interpreters.
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test floors lint bench clean

demo: $(VENV)/dtrs.stamp $(VENV)/cli.stamp
	$(BIN)/python examples/demo.py
	$(BIN)/python examples/command_line.py

test: $(VENV)/dtrs.stamp $(VENV)/test.stamp
	cargo test --locked -p dtrs-core
	$(BIN)/python -m tests.sklearn_suite tree forest adaboost boosting
	$(BIN)/python -m pytest

# The tests that lean hardest on other libraries, with the oldest of each. Those need Python 3.11.
FLOOR_TESTS := \
	tests/estimators/test_estimator_checks.py tests/estimators/test_labels.py \
	tests/estimators/test_sklearn_tools.py tests/estimators/test_tree_structure.py \
	tests/tables/test_arrays.py tests/tables/test_categories.py tests/tables/test_frames.py \
	tests/tables/test_sparse.py tests/tables/test_times.py \
	tests/exports/test_equality.py::test_each_model tests/exports/test_sklearn.py \
	tests/libraries/test_from_sklearn.py tests/libraries/test_shap_package.py \
	tests/serving/test_golden_files.py tests/cli/test_formats.py tests/reading/test_rules.py \
	tests/pictures/test_files.py tests/pictures/test_plot_tree.py \
	tests/cluster/test_collections.py

floors: $(FLOORS)/installed.stamp
	$(FLOORS)/bin/python -m pytest $(FLOOR_TESTS) -m "not newer_libraries" \
		-k "not string_view and not postgresql and not mysql"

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

# The copied files point at the package in this tree, whose core is built already.
$(FLOORS)/installed.stamp: $(VENV)/dtrs.stamp tools/floors.py
	$(PYTHON) -m venv --clear --without-pip $(FLOORS)
	$(BIN)/python tools/floors.py > $(FLOORS)/floors.txt
	$(BIN)/python -m pip --python $(FLOORS)/bin/python install --quiet --no-compile \
		--requirement $(FLOORS)/floors.txt --group floors
	cp -R $(VENV)/lib/python*/site-packages/dtrs* $(FLOORS)/lib/python*/site-packages
	touch $@

# The other stamps are named after the dependency groups in pyproject.toml.
$(VENV)/%.stamp: $(VENV)/tools.stamp pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
