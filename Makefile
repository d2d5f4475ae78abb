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

SANITIZE ?= address,undefined
# The linker would cut a path at a comma.
SANITIZED = $(BUILD)/$(shell echo $(SANITIZE) | tr , -)
FUZZ_SECONDS ?= 600
FUZZERS = fuzz-params fuzz-recurrent fuzz-layers
HOST_ONLY = -DRONDO_WITH_CUDA=OFF -DRONDO_BUILD_ONNXRUNTIME=OFF

.PHONY: sanitize fuzz fuzzers $(FUZZERS) demo test bench lint format python all configure

demo: configure
	cmake --build $(BUILD) -j $(JOBS) --target rondo-demo
	$(BUILD)/bin/rondo-demo $(if $(CASE),--case '$(CASE)')

test: python
	RONDO_CASES='$(abspath $(CASES))' ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	RONDO_CASES='$(abspath $(CASES))' $(VENV)/bin/pytest

bench:
	$(if $(filter cpu --device=cpu,$(BENCH_ARGS)),scripts/install_onednn.sh '$(abspath $(BUILD))/onednn')
	$(MAKE) configure
	cmake --build $(BUILD) -j $(JOBS) --target rondo-bench bench/cpu/all
	$(BUILD)/bin/rondo-bench $(BENCH_ARGS)

sanitize:
	$(MAKE) configure BUILD=$(SANITIZED) CMAKE_ARGS='$(HOST_ONLY) -DRONDO_SANITIZE=$(SANITIZE)'
	cmake --build $(SANITIZED) -j $(JOBS) --target rondo-test
	RONDO_CASES='$(abspath $(CASES))' ctest --test-dir $(SANITIZED) -j $(JOBS) --output-on-failure -E Package $(CTEST_ARGS)

fuzz: $(FUZZERS)

$(FUZZERS): fuzzers
	mkdir -p $(BUILD)/fuzz/$@
	cd $(BUILD)/fuzz && bin/rondo-$@ -max_total_time=$(FUZZ_SECONDS) -max_len=512 -len_control=0 -timeout=20 $@

fuzzers:
	@scripts/require.sh clang-22 libclang-rt-22-dev
	CXX=clang++-22 $(MAKE) configure BUILD=$(BUILD)/fuzz CMAKE_ARGS='$(HOST_ONLY) -DRONDO_SANITIZE=fuzzer-no-link,address,undefined'
	cmake --build $(BUILD)/fuzz -j $(JOBS) --target $(FUZZERS:%=rondo-%)

lint: python
	@scripts/require.sh clang-format-22 clang-tidy-22
	clang-format-22 --dry-run --Werror $(SOURCES)
	run-clang-tidy-22 -quiet -j $(JOBS) -p $(BUILD) '^$(CURDIR)/(bench|dnn|examples|harness|integrations|params)/.*\.cpp$$'
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy

format: $(VENV)/.ready
	@scripts/require.sh clang-format-22
	clang-format-22 -i $(SOURCES)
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
	@scripts/require.sh ninja-build ccache libeigen3-dev libflatbuffers-dev flatbuffers-compiler \
		libgtest-dev libcli11-dev nlohmann-json3-dev libhwy-dev
	cmake -S . -B $(BUILD) -G Ninja -DRONDO_BUILD_PYTHON=OFF $(CMAKE_ARGS)
