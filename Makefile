# The Python that .venv is made from. With ROS 2 sourced it must be the one that ROS was built for.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup sim test lint docs lock clean

setup:  # everything: libraries, ROS 2, torch and the development tools
	@$(PYTHON) scripts/setup_venv.py --dev

sim:  # the whole stack on a simulated Spot; ARGS are passed on
	@$(PYTHON) scripts/setup_venv.py
	$(BIN)/firl up mujoco $(ARGS)

test: export OMP_NUM_THREADS = 1
test: lint  # pytest exits with 5 when no test is selected
	$(BIN)/pytest -m "not realtime" --numprocesses 2 --dist loadfile
	$(BIN)/pytest -m realtime || [ $$? = 5 ]

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs:  # the page that is generated from the settings
	$(BIN)/python -m firl_bringup.parameter_reference > docs/parameters.md

UV_COMPILE := uv pip compile --quiet --universal --python-version 3.10 --no-annotate \
	--custom-compile-command "make lock"

lock:  # needs uv; keeps the pins that still fit
	$(UV_COMPILE) pyproject.toml --extra dev --extra spot --extra train -o requirements/lock.txt
	$(UV_COMPILE) requirements/ros.in --constraint requirements/lock.txt -o requirements/ros.txt

clean:  # leaves runs/ alone
	rm -rf .venv build install log .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find src -name __pycache__ -prune -exec rm -rf {} +
