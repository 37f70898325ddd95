PYTHON ?= python3
BIN := .venv/bin

PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test lint benchmark signatures wheels platforms

demo: .venv/installed-core
	$(BIN)/python examples/make_picture.py build/picture.csv
	$(BIN)/python examples/peony.py build/picture.csv
	$(BIN)/swiftcluster fit build/picture.csv -k 8 --seed 1 -o build/grouped.csv

test: .venv/installed-test
	SWIFTCLUSTER_UNLISTED=refuse $(BIN)/pytest $(PARALLEL) $(TESTS)

# Lists the kernels' signatures that tests meet. For example: make signatures TESTS=tests/cpu
signatures: .venv/installed-test
	SWIFTCLUSTER_UNLISTED=add $(BIN)/pytest $(PARALLEL) $(TESTS) -k "not test_the_list_describes"
	$(BIN)/python -m swiftcluster.compiler.signatures

wheels: .venv/installed-release
	rm -f dist/swiftcluster-*
	$(BIN)/python -m wheel_build.release dist

platforms: wheels
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/platforms

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make benchmark ARGS="descents --quick"
benchmark: .venv/installed-benchmark
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter-out core,$*),[$*])"
	touch $@
