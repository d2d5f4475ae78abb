BUILD ?= build
VENV ?= .venv
PYTHON ?= python3
JOBS ?= $(shell nproc)
# A folder of results from other implementations, which `make test` also checks if it is there.
CASES ?= $(wildcard ../shared/cases)
ifeq ($(shell nvidia-smi -L 2>/dev/null),)
BENCH_ARGS ?= --device cpu --precision f32 --shapes bench/cpu/shapes.tsv
else
BENCH_ARGS ?= --device cuda --shapes bench/shapes.tsv
endif

SOURCES = $(shell find bench dnn examples harness integrations params -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test bench lint format python all configure

demo: configure
	cmake --build $(BUILD) -j $(JOBS) --target rondo-demo
	$(BUILD)/bin/rondo-demo $(if $(CASE),--case '$(CASE)')

test: python
	RONDO_CASES='$(abspath $(CASES))' ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(VENV)/bin/pytest

bench:
	$(if $(filter cpu --device=cpu,$(BENCH_ARGS)),scripts/install_onednn.sh '$(abspath $(BUILD))/onednn')
	$(MAKE) configure
	cmake --build $(BUILD) -j $(JOBS) --target rondo-bench bench/cpu/all
	$(BUILD)/bin/rondo-bench $(BENCH_ARGS)

lint: python
	@scripts/require.sh clang-format-19 clang-tidy-19
	clang-format-19 --dry-run --Werror $(SOURCES)
	run-clang-tidy-19 -quiet -j $(JOBS) -p $(BUILD) '^$(CURDIR)/(bench|dnn|examples|harness|integrations|params)/.*\.cpp$$'
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy

format: $(VENV)/.ready
	@scripts/require.sh clang-format-19
	clang-format-19 -i $(SOURCES)
	$(VENV)/bin/ruff format

# pip works in the same build folder, so the kernels are compiled once.
python: all $(VENV)/.ready
	$(VENV)/bin/pip install --quiet --no-build-isolation --config-settings build-dir='$(BUILD)' .

$(VENV)/.ready: pyproject.toml
	@scripts/require.sh python3-dev python3-venv
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet 'pip>=25.1'
	$(VENV)/bin/pip install --group dev
	touch $@

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure:
	@scripts/require.sh g++ cmake ninja-build ccache libeigen3-dev libflatbuffers-dev flatbuffers-compiler \
		libfmt-dev libgtest-dev libcli11-dev nlohmann-json3-dev libhwy-dev
	cmake -S . -B $(BUILD) -G Ninja -DRONDO_BUILD_PYTHON=OFF $(CMAKE_ARGS)
