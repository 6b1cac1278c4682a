# Each target makes the virtual environment that it needs.
PYTHON ?= python3

.PHONY: demo test lint bench test-lowest

demo: .venv/installed
	.venv/bin/flowvane demo

test: lint
	.venv-test/bin/pytest --numprocesses 2 --dist loadfile

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/run.py

# Proves the lower bounds in pyproject.toml. TESTS may name some of the tests. The golden outputs
# are left out, because their generated input differs between versions of NumPy.
test-lowest: .venv-lowest/installed
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/kernels .venv-lowest/bin/pytest \
		--ignore tests/cli/test_golden.py $(TESTS)

# The tests compare with the latest river, which asks for a newer NumPy and SciPy than it needs.
.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet uv
	.venv-lowest/bin/uv pip compile --quiet pyproject.toml --extra cluster --no-deps \
		--resolution lowest-direct --python .venv-lowest --output-file .venv-lowest/lowest.txt
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest \
		--constraint .venv-lowest/lowest.txt --editable '.[test]'
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest \
		--override .venv-lowest/lowest.txt --upgrade-package river river
	touch $@

.venv-test/installed: EXTRAS = [test]
.venv-bench/installed: EXTRAS = [bench]
%/installed: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable '.$(EXTRAS)'
	touch $@
