# make               set up .venv, and make every table and figure
# make test          the tests, with a smoke run of the whole workflow
# make docs          regenerate the API reference and the rule graph
# make bench         time everything: about an hour
# make lock          pin the latest release of every dependency (needs uv)
# Pass Snakemake's options in ARGS:   make ARGS="table1 --config data=/some/directory"

# POT, h5py, gemmi and clevercsv have no wheels for a later Python.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: all setup lock docs lint test test-cluster test-install test-gpu bench

all: setup
	$(BIN)/snakemake --cores all $(ARGS)

setup: .venv/.installed

.venv/.installed: pyproject.toml envs/requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.txt --editable .
	touch $@

# envs/requirements.txt is the lock file. The conda environment repeats its pins, without the
# development tools, because Snakemake copies that file alone.
COMPILE := uv pip compile pyproject.toml --universal --no-annotate --no-header \
	--python-version $(shell cat .python-version)

lock:
	$(COMPILE) --quiet --extra dev --upgrade --output-file envs/requirements.txt
	{ sed '/- pip:$$/q' envs/conda.yaml; \
	  $(COMPILE) --constraints envs/requirements.txt | sed 's/^/      - /'; } >envs/conda.new
	mv envs/conda.new envs/conda.yaml

docs: setup
	$(BIN)/python docs/generate.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports
	$(BIN)/mypy

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-cluster: setup
	tests/cluster/with-slurm.sh $(BIN)/pytest -m cluster -s tests/cluster

test-install: setup
	$(BIN)/pytest -m install tests/workflow

test-gpu: setup
	LIEFLOW_TEST_GPU=required $(BIN)/pytest tests/training/test_cuda.py
	$(BIN)/python benchmarks/gpu.py

bench: setup
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/training_cost.py
	$(BIN)/python benchmarks/pipeline.py $(ARGS)
	$(BIN)/python benchmarks/discovery.py
	$(BIN)/python benchmarks/labelled.py
