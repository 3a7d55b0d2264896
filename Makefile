# `make` runs the demo, `make test` checks the code, `make check` does so quickly, and
# `make setup` only installs. For an accelerator, add EXTRA=cuda12, EXTRA=cuda or EXTRA=tpu.

PYTHON ?= $(shell for p in python3 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 13))' 2>/dev/null \
	&& echo $$p && break; done)
export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode
PYTEST := $(BIN)/pytest --dist=loadfile --no-loadscope-reorder
# The tests that take seconds.
QUICK := $(addprefix tests/,$(addsuffix .py, \
	$(addprefix core/test_,annotations dataset frame_files geometry machine outputs params) \
	$(addprefix pipelines/test_,frame_truth frames label_maps movi waymo) \
	$(addprefix model/test_,loader losses muon region_tracker regions) \
	$(addprefix evaluation/test_,metrics parity tables user_tracker) \
	workflow/test_plan released/test_formats))

.PHONY: demo setup test test-long check lint lock proto

demo: setup
	$(BIN)/dvc repro

setup: .venv/.installed
	$(if $(EXTRA),$(INSTALL) --constraint requirements.txt --editable ".[$(EXTRA)]")

.venv/.installed: pyproject.toml requirements.txt
	@test -n "$(PYTHON)" || { echo "savipp needs Python 3.11 or 3.12" >&2; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(INSTALL) --requirement requirements.txt --editable .
# Waymo's toolkit exists for one platform, and its own pins resolve beside nothing current.
	test "$$(uname -sm)" != "Linux x86_64" || $(INSTALL) --no-deps waymo-open-dataset-tf-2-12-0==1.6.7
# These read our tracks in the tests. They would bring a second OpenCV, and an older pandas.
	$(INSTALL) --no-deps trackeval==1.3.0 datumaro==1.13.12
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Most tests compile a tiny model to run it a few times. This compiles several times as fast.
test check: export XLA_FLAGS := --xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false

# One worker more than cores, since many tests wait on a lock, a queue or a download.
test: lint
	$(PYTEST) --numprocesses=3 -m "not long"

test-long: setup
	$(PYTEST) --numprocesses=2 -m long

check: lint
	$(PYTEST) --numprocesses=2 $(QUICK)

lock: setup
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.txt

proto: setup
	$(BIN)/python -m grpc_tools.protoc --proto_path=pipelines --python_out=pipelines \
		--pyi_out=pipelines pipelines/savipp_pipelines/formats/*.proto
