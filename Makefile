PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo setup test lint wheel-test cluster-test benchmarks requirements

demo: setup  ## on the river: the optimum, a Bayesian search, a search of rules, and the report on those rules
	$(BIN)/policysearch solve
	$(BIN)/policysearch search optimizer=gp_ei
	$(BIN)/policysearch search policy=rules
	$(BIN)/policysearch report "$$(ls -td outputs/tamarisk/rule_search-rules-seed-0-* | head -n 1)"

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.txt
	$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("Python 3.11 to 3.13 is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

test: setup
	$(BIN)/pytest -n auto --maxprocesses 4

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel-test: setup
	tests/wheel.sh $(BIN)/python

cluster-test: setup  ## as root on Debian, with Slurm and PostgreSQL; see the script
	$(BIN)/pip install --quiet -c requirements.txt -e '.[slurm]' psycopg2-binary
	tests/cluster.sh $(BIN)

benchmarks: setup
	$(BIN)/pip install --quiet -c requirements.txt -e '.[peers]'
	$(BIN)/python -m experiments

requirements:  ## needs uv
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate -q -o requirements.txt
