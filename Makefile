# Each target builds the environment it needs. Only Python 3.10+ and make are required.
PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
NEWEST_PYTHON ?= python3.13
PYTEST_ARGS ?=

# The tests run in parallel processes, so each gets one thread.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(1)/bin/python -m pytest -n auto --maxprocesses 4 $(PYTEST_ARGS)
# The docstrings, the browser and the sweep are tested in the default environment alone.
VERSION_TESTS = tests --ignore tests/test_docstrings.py --ignore tests/members/test_sweep.py --ignore tests/inspection/test_browser.py

.PHONY: demo test test-oldest test-newest lint doc dist bench-env clean

demo: .venv-demo/ready
	.venv-demo/bin/python -m skdiversity

test: .venv/ready
	$(call PYTEST,.venv)

test-oldest: .venv-oldest/ready
	$(call PYTEST,.venv-oldest) $(VERSION_TESTS)

# The newest scikit-learn, numpy and scipy need a recent Python.
test-newest: .venv-newest/ready
	$(call PYTEST,.venv-newest) $(VERSION_TESTS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

doc: .venv/ready
	.venv/bin/python -m pip install -q -e ".[doc]"
	.venv/bin/sphinx-build -q -W --keep-going -b html doc doc/_build/html

dist: .venv/ready
	rm -rf dist
	.venv/bin/python -m build --quiet

# The peers pin old versions of scikit-learn and numpy, hence --no-deps.
bench-env: .venv/ready
	.venv/bin/python -m pip install -q -e ".[bench]"
	.venv/bin/python -m pip install -q --no-deps deslib pusion pyitlib

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e ".[test-imblearn,test-recipes,dev]"
	touch $@

.venv-oldest/ready: pyproject.toml .ci/oldest.txt
	$(OLDEST_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -c .ci/oldest.txt -e ".[test-imblearn]"
	touch $@

.venv-newest/ready: pyproject.toml
	$(NEWEST_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e ".[test]"
	touch $@

clean:
	rm -rf .venv .venv-* build dist doc/_build doc/auto_examples doc/generated
