# The Python that .venv is made from. With ROS 2 sourced it must be the one that ROS was built for.
PYTHON ?= python3
# The extras of pyproject.toml that `make setup` installs.
EXTRAS ?= dev,spot,train
BIN := .venv/bin
SETUP_ARGS = --extras=$(EXTRAS)

.PHONY: setup robot robot-colcon sim gazebo kernels colcon colcon-test lint check-installs docs lock clean
.PHONY: test test-lockstep test-realtime test-gazebo

setup:  # libraries, ROS 2, Nav2's types and the extras
	@$(PYTHON) scripts/setup_venv.py --nav2 $(SETUP_ARGS)

robot robot-colcon: SETUP_ARGS = --robot

robot: setup  # what runs on a robot, compiled: no simulator, plots or torch
	$(BIN)/python -m firl_bringup.prepare spot_ros2 .venv/parameters.yaml

robot-colcon: robot colcon  # the same, and the workspace for `ros2 launch`

sim:  # the whole stack on a simulated Spot; ARGS are passed on
	@$(PYTHON) scripts/setup_venv.py
	$(BIN)/firl up mujoco $(ARGS)

gazebo:  # the same in Gazebo
	@$(PYTHON) scripts/setup_venv.py
	@$(PYTHON) scripts/setup_gazebo.py
	$(BIN)/firl up gazebo $(ARGS)

kernels: setup  # compiles now what the first run would
	$(BIN)/python -m firl_bringup.prepare mujoco .venv/parameters.yaml

# Under the venv's Python, so that the nodes get its libraries.
COLCON := PATH="$(CURDIR)/$(BIN):$$PATH" python -m colcon
COLCON_ARGS ?= --symlink-install

colcon: setup  # builds the workspace, for `ros2 launch`
	$(COLCON) build --base-paths src $(COLCON_ARGS)

colcon-test: colcon  # one package at a time, since some tests run against the wall clock
	$(COLCON) test --base-paths src --executor sequential --event-handlers console_direct+ \
		--return-code-on-test-failure

# The tests with a marker. Only their files are collected, which spares importing torch.
marked = $(shell grep -rlE --include='test_*.py' 'mark\.$(1)\b' src | sort)

test: lint kernels
	@$(MAKE) --jobs=1 --no-print-directory test-lockstep test-realtime test-gazebo

test-%: export OMP_NUM_THREADS = 1

test-lockstep: setup
	$(BIN)/pytest -m "not realtime and not gazebo" --numprocesses 2 --dist loadfile

test-realtime: setup
	$(BIN)/pytest -m "realtime and not gazebo" $(call marked,realtime)

test-gazebo: setup
	$(BIN)/pytest -m gazebo $(call marked,gazebo)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

check-installs:  # from a wheel and from git, each into a clean venv
	$(PYTHON) scripts/check_installs.py

docs:  # the page that is generated from the settings
	$(BIN)/python -m firl_bringup.parameter_reference > docs/parameters.md

UV_COMPILE := uv pip compile --quiet --universal --python-version 3.10 --no-annotate \
	--custom-compile-command "make lock"

# colcon asks for these and works without them. Every node would import coverage, through numba.
UNWANTED := coverage pytest-cov pytest-repeat pytest-rerunfailures

lock:  # needs uv; keeps the pins that still fit
	$(UV_COMPILE) pyproject.toml --extra dev --extra spot --extra train -o requirements/lock.txt
	$(UV_COMPILE) pyproject.toml --extra spot --excludes requirements/not_on_robot.in \
		--constraint requirements/lock.txt -o requirements/robot.txt
	$(UV_COMPILE) requirements/ros.in --constraint requirements/lock.txt -o requirements/ros.txt \
		$(addprefix --no-emit-package ,$(UNWANTED))

clean:  # leaves runs/ alone
	rm -rf .venv .gazebo build install log
	rm -rf .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find src -name __pycache__ -prune -exec rm -rf {} +
