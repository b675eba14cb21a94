# Each target makes the virtual environment that it needs.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
CORE := .venv/$(BIN)
PARTNERS := .venv-partners/$(BIN)
ENGINES := .venv-engines/$(BIN)
# A network namespace with only loopback, since Ray asks cloud metadata addresses where it runs. Linux only.
OFFLINE := unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' offline
EXTRAS := fast,bfloat16,coco,arrow,riegeli
PYTEST ?= --numprocesses 2 --dist loadfile
FUZZ_SECONDS ?= 120

.PHONY: demo fuzz test test-partners test-engines test-windows lint docs bench bench-engines

demo: .venv/package
	$(CORE)/recordio demo

test: .venv/tests
	$(CORE)/python -m pytest $(PYTEST)

test-partners: .venv-partners/package
	$(PARTNERS)/python -m pytest $(PYTEST) tests/tf tests/partners

test-engines: .venv-engines/package
	$(OFFLINE) $(ENGINES)/python -m pytest tests/engines

test-windows: .venv-windows/package
	bash .ci/windows $(ARGS)

fuzz: .venv/tests
	$(CORE)/python -m pip install --quiet atheris
	for fuzzer in $(filter-out fuzz/harness.py,$(wildcard fuzz/*.py)); do \
		$(CORE)/python $$fuzzer -max_total_time=$(FUZZ_SECONDS) -verbosity=0 || exit; \
	done

lint: .venv-partners/package
	$(PARTNERS)/ruff check .
	$(PARTNERS)/ruff format --check .
	$(PARTNERS)/mypy
	$(PARTNERS)/lint-imports

docs: .venv-partners/package
	$(PARTNERS)/mkdocs build --strict

bench: .venv-partners/package .venv-torchvision/package
	$(PARTNERS)/python -m pip install --quiet -r requirements/benchmark.txt
	$(PARTNERS)/python -m benchmarks $(ARGS)

bench-engines: .venv-engines/package
	$(OFFLINE) $(ENGINES)/python -m benchmarks.engines $(ARGS)

.venv/package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(CORE)/python -m pip install --quiet --editable .
	touch $@

.venv/tests: .venv/package requirements/test.txt
	$(CORE)/python -m pip install --quiet --editable ".[$(EXTRAS)]" -r requirements/test.txt
	touch $@

.venv-partners/package: pyproject.toml requirements/test.txt requirements/partners.txt
	$(PYTHON) -m venv .venv-partners
	$(PARTNERS)/python -m pip install --quiet --upgrade pip
	$(PARTNERS)/python -m pip install --quiet --editable ".[$(EXTRAS),tf,dask]" -r requirements/partners.txt
	touch $@

.venv-engines/package: pyproject.toml requirements/test.txt requirements/engines.txt
	$(PYTHON) -m venv .venv-engines
	$(ENGINES)/python -m pip install --quiet --editable ".[fast,ray,spark,beam]" -r requirements/engines.txt
	touch $@

# Windows Python from conda-forge, with Windows wheels. pip applies this machine's markers, so it misses colorama.
# Wine would confuse lib with Lib, and the tests import recordio from src.
.venv-windows/package: SITE := .venv-windows/Lib/site-packages
.venv-windows/package: pyproject.toml requirements/test.txt | .venv/package
	rm -rf .venv-windows
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv-windows" --platform win-64 --override-channels -c conda-forge python=3.11
	$(CORE)/python -m pip install --quiet --no-compile --target $(SITE) --platform win_amd64 --python-version 3.11 \
		--only-binary :all: ".[$(EXTRAS)]" -r requirements/test.txt colorama
	rm -rf .venv-windows/lib $(SITE)/recordio $(SITE)/recordio_tf
	echo ../../../src > $(SITE)/recordio.pth
	touch $@

.venv-torchvision/package: requirements/torchvision.txt
	$(PYTHON) -m venv .venv-torchvision
	.venv-torchvision/$(BIN)/python -m pip install --quiet -r requirements/torchvision.txt
	touch $@
