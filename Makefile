# Each target does the whole set-up first. PYTHON=... picks the interpreter for a new .venv.
BIN := .venv/bin
DEMO ?= demo
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder --durations 10

.PHONY: demo test integration check bench lock setup

demo: setup ## A baseline, the full recipe and their report, in demo/
	@test -f "$(DEMO)/study.yaml" || $(BIN)/hypersim init "$(DEMO)" --preset demo
	$(BIN)/hypersim -C "$(DEMO)" run

test: setup ## All tests but those below
	$(PYTEST) -m "not integration" $(ARGS)

integration: setup ## The tests that need other environments, ROS, S3, Chromium, Ray or Dagster's daemon
	scripts/system-packages chromium
	scripts/system-packages ros1
	.ci/peers lerobot lerobot-v21 openpi ros2
	-scripts/conda-forge-packages minio minio-server
	PATH="$(CURDIR)/.venv-minio/bin:$$PATH" $(PYTEST) -m integration $(ARGS)

check: setup ## Format, lint, types and the order of imports
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup ## HyperSim beside its peers
	-scripts/system-packages osmesa
	benchmarks/install
	$(BIN)/python -m benchmarks $(ARGS)

lock: ## After a change to the dependencies in pyproject.toml
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --extra cuda --extra ray --extra dev \
		--python-version 3.11 --output-file requirements.lock pyproject.toml

setup: .venv/installed
	@scripts/system-packages open3d

.venv/installed: pyproject.toml requirements.lock
	scripts/make-venv
	@touch $@
