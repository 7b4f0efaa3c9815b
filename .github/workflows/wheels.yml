name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
      - name: Install the wheel alone, and fit with it
        run: |
          python -m pip install dist/*.whl
          python examples/demo.py
      - name: Install OpenMP, which LightGBM and XGBoost need
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Run the Python tests on the wheel
        run: |
          python -m pip install 'pip>=25.1'
          python -m pip install --prefer-binary --group test
          python -m tests.sklearn_suite tree forest adaboost boosting
          python -m pytest
      - uses: dtolnay/rust-toolchain@stable
      - name: Run the core's tests
        # On Linux the wheel was built in a container, whose user owns target/.
        run: cargo test --locked -p dtrs-core --target-dir "$RUNNER_TEMP/target"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build from the sdist and fit with it
        run: |
          python -m pip install dist/*.tar.gz
          python examples/demo.py
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
