PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SAMPLE_RESULT := build/sample/digits.dynamic.tflite
SWEEPS := tests/quant/test_public_files.py tests/gui/test_real_files.py

.PHONY: run test test-manual test-public test-peers test-windows bench bench-quality pictures lint

run: $(VENV)/installed
	@if [ "$$(uname)" != Linux ] || [ -n "$$DISPLAY$$WAYLAND_DISPLAY" ]; then \
		.ci/qt-libraries window && $(BIN)/quantscope --sample; \
	else \
		echo "There is no display, so the window cannot open. Quantizing the sample in the terminal instead."; \
		mkdir -p $(dir $(SAMPLE_RESULT)) && \
		$(BIN)/quantscope quantize resources/digits.tflite -o $(SAMPLE_RESULT) --force; \
	fi

test: $(VENV)/installed-dev
	@.ci/qt-libraries offscreen
	$(BIN)/python -m compileall -q gui quant schema
	$(BIN)/pytest --numprocesses auto $(addprefix --ignore=,$(SWEEPS)) -k "not howto"

# Every step and command of the manual. `make test` leaves out the how-to pages, to stay short.
test-manual: $(VENV)/installed-dev
	@.ci/qt-libraries offscreen
	$(BIN)/pytest --numprocesses auto tests/test_docs.py tests/gui/manual

# Every public model, in every mode and in the window. They are too slow for every change.
test-public: $(VENV)/installed-dev
	@.ci/qt-libraries offscreen
	$(BIN)/pytest --numprocesses auto $(SWEEPS)

# Checks against TensorFlow and other runtimes. The tests build those environments under .venv-peers/.
test-peers: $(VENV)/installed-dev
	@.ci/qt-libraries offscreen
	$(BIN)/pytest tests/peers

# The tests of `make test`, with Windows's Python under Wine. ARGS goes to pytest: a folder, --stop-after
# SECONDS, or --resume, which leaves out what has passed already.
test-windows:
	.ci/wine-python -m pytest -p support.resuming -o cache_dir=build/windows-tests \
		$(addprefix --ignore=,$(SWEEPS)) $(ARGS)

# ONLY="peer modes" runs some sections. The models are generated into build/bench/.
ROUNDS ?= 5
bench: $(VENV)/installed-dev
	@.ci/qt-libraries offscreen
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ONLY) --rounds $(ROUNDS)

# ONLY runs one table: int8, tune, verdicts, no-data, int4 or transformers.
bench-quality: $(VENV)/installed-dev
	PYTHONPATH=tests $(BIN)/python -m benchmarks.quality $(ONLY)

# For the other systems, mypy reads only the files that import a module which differs between systems, and
# takes a tenth of the time. The GitHub workflow has it read all.
SYSTEM_MODULES := _winapi|asyncio|ctypes|curses|errno|fcntl|grp|mmap|msvcrt|multiprocessing|os|posix|pty|pwd
SYSTEM_MODULES := $(SYSTEM_MODULES)|readline|resource|select|shutil|signal|socket|stat|subprocess|sys|termios|time|winreg
check_system = $(BIN)/mypy --platform $(1) --config-file= --cache-dir .mypy_cache/$(1) --explicit-package-bases \
	--follow-imports skip --no-site-packages --ignore-missing-imports \
	$(addprefix --disable-error-code=,has-type misc valid-type var-annotated) \
	$$(grep -rlE --include='*.py' '^ *(import|from) ($(SYSTEM_MODULES))\b' gui quant schema)

# The manual's screenshots, taken by the tests that follow its steps.
pictures: $(VENV)/installed-dev
	@.ci/qt-libraries offscreen
	QUANTSCOPE_PICTURES=docs/pictures $(BIN)/pytest tests/gui/manual

lint: $(VENV)/installed-dev
	@mkdir -p build/lint/quantscope
	@for folder in gui quant resources schema; do ln -sfn ../../../$$folder build/lint/quantscope/$$folder; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(call check_system,win32)
	@$(call check_system,darwin)
	PYTHONPATH=build/lint $(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "error: Quantscope needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	@touch $@
